//! Which of a job's arguments are secret.

use rsalt_sls::secrets::{PillarRules, in_argument, is_secret_name, long_texts};
use rsalt_sls::{functions, signatures};
use rsalt_value::{Args, Value};
use rsalt_wire::SecretValues;

use super::Work;

/// These carry data of any kind. They are never stored, but the operator sees what comes of them.
const CARRIERS: [&str; 5] = ["pillar", "env", "stdin", "contents", "context"];

/// Whether the argument must not be stored.
pub fn is_secret_named(name: &str, value: &Value) -> bool {
    let is_switch = value.is_none() || value.as_bool().is_some();
    CARRIERS.contains(&name)
        || (is_secret_name(name) && !is_switch)
        || !in_argument(name, value).is_empty()
}

/// The same for a positional argument, counted from 0.
pub fn is_secret_positional(function: &str, args: &Args, place: usize) -> bool {
    let name = name_at(function, args, place);
    (args.positional.get(place)).is_some_and(|value| is_secret_named(name, value))
}

/// The values to mask, wherever they turn up.
pub fn secrets_in_arguments(work: &Work, rules: &PillarRules) -> SecretValues {
    let mut secrets = SecretValues::default();
    let (function, args) = match work {
        Work::Call { function, args } => (function, args),
        Work::Raw { command } => {
            secrets.everywhere = in_argument("", &command.into());
            return secrets;
        }
        Work::Collect => return secrets,
    };
    let positional = args.positional.iter().enumerate();
    let positional = positional.map(|(place, value)| (name_at(function, args, place), value));
    let named = args.named.iter().map(|(name, it)| (name.as_str(), it));
    for (name, value) in positional.chain(named) {
        secrets.everywhere.extend(match name {
            "pillar" => rules.secrets(value, &[]),
            _ => in_argument(name, value),
        });
        if CARRIERS.contains(&name) {
            secrets.when_stored.extend(long_texts(value, rules));
        }
    }
    secrets
}

/// The parameter that a positional argument fills, or an empty name.
fn name_at(function: &str, args: &Args, place: usize) -> &'static str {
    let signature = signatures::functions().get(function);
    let from_signature = match (signature, functions::find(function)) {
        (Some(it), _) => it.required.iter().chain(&it.optional).nth(place).copied(),
        (None, Some(pure)) => pure.signature.split(", ").nth(place),
        // Of a function in Python only the name is known, as in `ldap.set_password NAME SECRET`.
        (None, None) => {
            let is_value = place > 0 || args.positional.len() == 1;
            let name = function.rsplit('.').next().unwrap_or(function);
            let takes_one = is_secret_name(name) || name.ends_with("chpass");
            (is_value && takes_one).then_some("password")
        }
    };
    let name = from_signature.unwrap_or_default();
    // As in `environ.setval API_TOKEN SECRET`.
    let key = place
        .checked_sub(1)
        .and_then(|before| args.positional.get(before));
    match key.and_then(Value::as_str) {
        Some(key) if ["val", "value"].contains(&name) && is_secret_name(key) => "secret",
        _ => name.split('=').next().unwrap_or(name),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn positional_arguments_are_named_from_the_signature() {
        for (line, secret_places) in [
            ("mysql.user_create ada localhost s3cret", vec![2]),
            ("shadow.set_password ada s3cret", vec![1]),
            ("shadow.gen_password s3cret", vec![0]),
            ("shadow.lock_password ada", vec![]),
            ("hashutil.hmac_compute text s3cret", vec![1]),
            ("environ.setval API_TOKEN s3cret", vec![1]),
            ("ldap.set_password ada s3cret", vec![1]),
            ("git.clone /srv https://ada:s3cret@localhost/x", vec![1]),
            ("git.clone /srv ssh://ada@localhost:22/x", vec![]),
            ("pillar.get db:password", vec![]),
        ] {
            let words = Vec::from_iter(line.split(' ').map(str::to_owned));
            let args = rsalt_sls::args::parse(&words[1..]);
            let is_secret = |place: &usize| is_secret_positional(&words[0], &args, *place);
            let found = Vec::from_iter((0..args.positional.len()).filter(is_secret));
            assert_eq!(found, secret_places, "{line}");
        }
    }
}
