//! Which of a job's arguments are secret.

use std::borrow::Cow;

use rsalt_diagnostic::closest;
use rsalt_secrets::{
    MASK, Mask, PillarRules, Secrets, in_argument, is_secret_name, long_texts, texts_of,
};
use rsalt_sls::pure;
use rsalt_value::{Args, Value};
use rsalt_wire::SecretValues;

use super::Work;
use super::signatures;

/// These carry data of any kind. They are never stored, but the operator sees what comes of them.
const CARRIERS: [&str; 5] = ["pillar", "env", "stdin", "contents", "context"];

/// Whether the argument must not be stored.
pub fn is_secret_named(name: &str, value: &Value) -> bool {
    is_secret_whole(name, value) || !in_argument(name, value).is_empty()
}

fn is_secret_whole(name: &str, value: &Value) -> bool {
    let is_switch = value.is_none() || value.as_bool().is_some();
    CARRIERS.contains(&name) || (is_secret_name(name) && !is_switch)
}

/// The arguments as they may be stored. What surrounds a secret stays, for whoever asks what ran.
pub fn masked_arguments(work: &Work, passwords: &[Value]) -> Args {
    let (function, args) = (work.function(), arguments_of(work));
    let mut secrets = Secrets::default();
    secrets.extend(passwords);
    secrets.extend(&secrets_in_arguments(work, &PillarRules::default()).everywhere);
    let mask = Mask::new([&secrets]);
    let has_no_log =
        function == "state.single" && args.named.get("no_log").is_some_and(Value::is_truthy);
    let mut shown = by_meaning(function, &args).map(|(name, value)| {
        // A bare word is the name of an SLS or a user, even if a password is the same.
        let is_bare_word =
            (value.as_str()).is_some_and(|it| it.bytes().all(|c| c.is_ascii_lowercase()));
        let masked = if is_bare_word {
            value.clone()
        } else {
            mask.value(value)
        };
        // One that is too short to be found in a text.
        let is_left = |secret: &Value| {
            let secret = secret.to_string();
            secret != MASK
                && texts_of(&masked)
                    .iter()
                    .any(|it| it.to_string().contains(&secret))
        };
        let is_unlogged = has_no_log && name != "fun" && !texts_of(value).is_empty();
        match is_unlogged
            || is_secret_whole(name, value)
            || in_argument(name, value).iter().any(is_left)
        {
            true => MASK.into(),
            false => masked,
        }
    });
    Args {
        positional: shown.by_ref().take(args.positional.len()).collect(),
        named: args.named.keys().cloned().zip(shown).collect(),
    }
}

/// The values to mask, wherever they turn up.
pub fn secrets_in_arguments(work: &Work, rules: &PillarRules) -> SecretValues {
    let mut secrets = SecretValues::default();
    for (name, value) in by_meaning(work.function(), &arguments_of(work)) {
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

pub fn arguments_of(work: &Work) -> Cow<'_, Args> {
    match work {
        Work::Call { args, .. } => Cow::Borrowed(args),
        Work::Raw { command } => Cow::Owned(Args::new().arg(command.as_str())),
        Work::Collect => Cow::Owned(Args::new()),
    }
}

/// Each argument, positional ones first, under the name that says what it holds.
fn by_meaning<'a>(function: &'a str, args: &'a Args) -> impl Iterator<Item = (&'a str, &'a Value)> {
    // After the slip `pillar= {…}`, the data is a positional argument.
    let is_cut_off = args.named.get("pillar").is_some_and(|it| !it.is_truthy());
    let positional = args.positional.iter().enumerate();
    let positional = positional.map(move |(place, value)| match value.as_dict() {
        Some(_) if is_cut_off => ("pillar", value),
        _ => (name_at(function, args, place), value),
    });
    let key = (args.named.get("key").or(args.named.get("name"))).or(args.positional.last());
    let named = args.named.iter().map(move |(name, value)| {
        let slip = closest(name, ["pillar", "password"]);
        let slip =
            slip.filter(|meant| name.starts_with('p') && meant.len().abs_diff(name.len()) < 2);
        (if_value_of(key, slip.unwrap_or(name)), value)
    });
    positional.chain(named)
}

/// As in `environ.setval API_TOKEN SECRET`.
fn if_value_of<'a>(key: Option<&Value>, name: &'a str) -> &'a str {
    let is_secret = |key: &str| !key.starts_with('/') && is_secret_name(key);
    match ["val", "value"].contains(&name) && key.and_then(Value::as_str).is_some_and(is_secret) {
        true => "secret",
        false => name,
    }
}

/// The parameter that a positional argument fills, or an empty name.
fn name_at(function: &str, args: &Args, place: usize) -> &'static str {
    let known = signatures::functions();
    // A slip in the function's name must not get its password stored.
    let meant = || {
        let (module, _) = function.split_once('.')?;
        let kin = known.keys().filter(|name| name.starts_with(module));
        known.get(*closest(function, kin)?)
    };
    let signature = known.get(function);
    let from_signature = match (signature, pure::find(function)) {
        (Some(it), _) => it.required.iter().chain(&it.optional).nth(place).copied(),
        (None, Some(pure)) => pure.signature.split(", ").nth(place),
        // Of a function in Python only the name is known, as in `ldap.set_password NAME SECRET`.
        (None, None) => {
            let is_value = place > 0 || args.positional.len() == 1;
            let name = function.rsplit('.').next().unwrap_or(function);
            let takes_one = is_secret_name(name) || name.ends_with("chpass");
            let of_meant = meant().and_then(|it| it.required.iter().chain(&it.optional).nth(place));
            let of_meant = of_meant.copied().filter(|name| is_secret_name(name));
            (is_value && takes_one).then_some("password").or(of_meant)
        }
    };
    let name = from_signature.unwrap_or_default();
    let key = place
        .checked_sub(1)
        .and_then(|before| args.positional.get(before));
    if_value_of(key, name.split('=').next().unwrap_or(name))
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
            ("mysql.user_creat ada localhost s3cret", vec![2]),
            ("pillar.get db:password", vec![]),
        ] {
            let words = Vec::from_iter(line.split(' ').map(str::to_owned));
            let args = rsalt_arguments::words::parse(&words[1..]);
            let work = Work::Call {
                function: words[0].clone(),
                args: args.clone(),
            };
            let shown = masked_arguments(&work, &[]).positional;
            let is_secret = |place: &usize| shown[*place] != args.positional[*place];
            let found = Vec::from_iter((0..args.positional.len()).filter(is_secret));
            assert_eq!(found, secret_places, "{line}");
        }
    }
}
