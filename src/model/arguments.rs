//! A job's arguments as events and the job store give them: in Salt's form, with no secrets.

use rsalt_secrets::MASK;
use rsalt_value::{Args, Dict, Value};

use super::Work;
use super::secret_arguments::{is_secret_named, masked_arguments};

/// Marks the dict of named arguments at the end of Salt's list.
const NAMED: &str = "__kwarg__";
/// The function that stands for a shell command.
pub const RAW: &str = "ssh._raw";

impl Work {
    pub fn shell(command: &str) -> Self {
        let command = command.to_owned();
        Self::Raw { command }
    }

    /// The function's name, as reports and events give it.
    pub fn function(&self) -> &str {
        match self {
            Self::Call { function, .. } => function,
            Self::Raw { .. } => RAW,
            Self::Collect => "jobs.collect",
        }
    }

    pub fn public_arguments(&self) -> Vec<Value> {
        in_salts_form(masked_arguments(self, &[]))
    }

    /// The reverse of [`Work::function`] and [`Work::public_arguments`]. Secrets stay masked.
    pub fn from_public(function: &str, arguments: &[Value]) -> Self {
        if function == RAW {
            return Self::Raw {
                command: arguments.first().map(Value::to_string).unwrap_or_default(),
            };
        }
        let mut args = Args::new();
        for argument in arguments {
            match argument.as_dict().filter(|dict| dict.contains_key(NAMED)) {
                Some(named) => args
                    .named
                    .extend(named.iter().map(|(name, value)| (name.to_string(), value))),
                None => args.positional.push(argument.clone()),
            }
        }
        args.named.shift_remove(NAMED);
        Self::Call {
            function: function.to_owned(),
            args,
        }
    }
}

/// The named ones follow the positional ones, as one dict.
pub fn in_salts_form(mut args: Args) -> Vec<Value> {
    if !args.named.is_empty() {
        let keywords = Dict::from_iter([(NAMED, true)]);
        keywords.extend(args.named);
        args.positional.push(keywords.into());
    }
    args.positional
}

/// A copy of hosts in the shape of a flat roster, with [`MASK`] for each key that holds a secret.
pub fn masked_inventory(inventory: &Dict) -> Dict {
    let key = |(name, value): (Value, Value)| {
        let is_secret = is_secret_named(&name.to_string(), &value);
        (name, if is_secret { MASK.into() } else { value })
    };
    let host = |(id, keys): (Value, Value)| {
        let keys = keys.as_dict().into_iter().flatten();
        (id, Dict::from_iter(keys.map(key)))
    };
    inventory.iter().map(host).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_are_masked_and_the_rest_comes_back() {
        let cases = [
            ("state.apply web pillar={a:1} test=True", "web", true),
            ("shadow.set_password ada s3cret", "ada", true),
            ("shadow.gen_password s3cret", "", true),
            (
                "state.single user.present ada Password=s3cret",
                "user.present",
                true,
            ),
            ("test.arg {\"db\":[{\"api_key\":\"s3cret\"}]}", "", true),
            (
                "git.clone /srv url=https://ada:s3cret@localhost/x",
                "/srv",
                true,
            ),
            (
                "git.clone /srv url=ssh://ada@localhost:22/x",
                "localhost",
                false,
            ),
        ];
        for (line, kept, has_secret) in cases {
            let words = Vec::from_iter(line.split(' ').map(str::to_owned));
            let work = Work::Call {
                function: words[0].clone(),
                args: rsalt_arguments::words::parse(&words[1..]),
            };
            let public = work.public_arguments();
            let text = Value::from(public.clone()).repr();
            assert!(text.contains(kept) && !text.contains("s3cret"), "{text}");
            assert_eq!(text.contains(MASK), has_secret, "{text}");
            assert_eq!(
                Work::from_public(work.function(), &public).public_arguments(),
                public
            );
        }
    }
}
