//! A job's arguments as events and the job store give them: in Salt's form, with no secrets.

use rsalt_value::{Args, Dict, Value};

use super::Work;

/// What stands in for a secret.
pub const MASK: &str = "**********";
/// Marks the dict of named arguments at the end of Salt's list.
const NAMED: &str = "__kwarg__";
/// The function that stands for a shell command.
pub const RAW: &str = "ssh._raw";

impl Work {
    /// The function's name, as reports and events give it.
    pub fn function(&self) -> &str {
        match self {
            Self::Call { function, .. } => function,
            Self::Raw { .. } => RAW,
            Self::Collect => "jobs.collect",
        }
    }

    pub fn public_arguments(&self) -> Vec<Value> {
        let (function, Args { positional, named }) = match self {
            Self::Call { function, args } => (function, args),
            Self::Raw { command } => return vec![command.as_str().into()],
            Self::Collect => return Vec::new(),
        };
        let masked = |value: &Value, by_name: bool| match by_name || holds_secret(value, 0) {
            true => MASK.into(),
            false => value.clone(),
        };
        // As in `shadow.set_password NAME HASH`; `shadow.gen_password` has only the secret.
        let by_place =
            |place: usize| is_secret_name(function) && (place > 0 || positional.len() == 1);
        let numbered = positional.iter().enumerate();
        let mut arguments =
            Vec::from_iter(numbered.map(|(place, value)| masked(value, by_place(place))));
        if !named.is_empty() {
            let keywords = Dict::from_iter([(NAMED, true)]);
            keywords.extend(
                named
                    .iter()
                    .map(|(name, value)| (name.as_str(), masked(value, is_secret_name(name)))),
            );
            arguments.push(keywords.into());
        }
        arguments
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

/// A copy of hosts in the shape of a flat roster, with [`MASK`] for each key that holds a secret.
pub fn masked_inventory(inventory: &Dict) -> Dict {
    let key = |(name, value): (Value, Value)| {
        let is_secret = is_secret_name(&name.to_string()) || holds_secret(&value, 0);
        (name, if is_secret { MASK.into() } else { value })
    };
    let host = |(id, keys): (Value, Value)| {
        let keys = keys.as_dict().into_iter().flatten();
        (id, Dict::from_iter(keys.map(key)))
    };
    inventory.iter().map(host).collect()
}

fn is_secret_name(name: &str) -> bool {
    const WHOLE: [&str; 6] = ["pillar", "env", "stdin", "contents", "context", "apikey"];
    const PARTS: [&str; 6] = ["pass", "secret", "token", "private", "credential", "_key"];
    let name = name.to_ascii_lowercase();
    WHOLE.contains(&name.as_str()) || PARTS.iter().any(|part| name.contains(part))
}

/// A secret's name inside the value, a private key, or an address with a password in it.
fn holds_secret(value: &Value, depth: usize) -> bool {
    const MAX_DEPTH: usize = 32;
    let has_login = |rest: &str| {
        let authority = rest.split(['/', ' ']).next().unwrap_or_default();
        authority
            .split_once('@')
            .is_some_and(|(login, _)| login.contains(':'))
    };
    match value {
        _ if depth > MAX_DEPTH => true,
        Value::Dict(dict) => dict.iter().any(|(key, value)| {
            is_secret_name(&key.to_string()) || holds_secret(&value, depth + 1)
        }),
        Value::List(list) => list
            .to_vec()
            .iter()
            .any(|item| holds_secret(item, depth + 1)),
        Value::Str(text) => {
            rsalt_tree::secrets::holds_private_key(text) || text.split("://").skip(1).any(has_login)
        }
        _ => false,
    }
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
                args: rsalt_sls::args::parse(&words[1..]),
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
