//! A request for a job, read from its fields. Only the fields named here exist, so a request can
//! set no path, command or SSH option of the controller.

use hmac::{Hmac, KeyInit, Mac};
use rsalt_arguments::words;
use rsalt_tree::Digest;
use rsalt_value::{Args, Dict, Value};
use sha2::Sha256;

use super::exchange::{Problem, Result, Room, to_json};
use crate::config::{as_flag, as_seconds, as_texts};

use crate::library::Job;
use crate::model::{Caution, Pace, Receipt, Work};
use crate::roster::{Target, TargetKind};

/// Those that say who asks, and not what for.
pub const CREDENTIALS: [&str; 5] = ["username", "password", "eauth", "token", "token_expire"];
#[rustfmt::skip]
const FIELDS: [&str; 16] = [
    "client", "tgt", "tgt_type", "expr_form", "fun", "arg", "kwarg", "words", "pillar", "raw_shell", "hosts",
    "timeout", "full_return", "idempotency_key", "http_response", "plan",
];
/// Each is the setting `ssh_NAME`.
#[rustfmt::skip]
pub const ROLLOUT: [&str; 16] = [
    "batch", "batch_wait", "max_failures", "failhard", "pause", "subset", "deadline", "health",
    "health_timeout", "rollback", "rollback_all", "confirm_timeout", "no_undo", "stream", "note",
    "cluster",
];
#[rustfmt::skip]
const HOST_KEYS: [&str; 12] = [
    "host", "port", "user", "passwd", "sudo", "sudo_user", "sudo_password", "tty", "timeout",
    "groups", "grains", "zone",
];

/// Its hosts are not chosen yet.
pub fn job(fields: &Dict) -> Result<Job> {
    let fields = without_nulls(fields);
    for name in CREDENTIALS {
        fields.remove(name);
    }
    only(&fields, &[&FIELDS[..], &ROLLOUT[..]].concat(), "a field")?;
    let (function, args) = (required(&fields, "fun")?, arguments(&fields)?);
    let work = match flag(&fields, "raw_shell")? {
        true if !args.is_empty() => {
            return Err(Problem::invalid(
                "with raw_shell, `fun` is the whole command",
            ));
        }
        true => Work::Raw { command: function },
        false => Work::Call { function, args },
    };
    let mut job = with_rollout(Job::of(target(&fields)?, work), &fields)?;
    let timeout = typed(&fields, "timeout", "a number of seconds", as_seconds)?;
    job.login_timeout = timeout.filter(|timeout| !timeout.is_zero());
    job.inventory = inventory(&fields)?;
    job.provenance.receipt = receipt(&fields)?;
    Ok(job)
}

pub fn with_rollout(mut job: Job, fields: &Dict) -> Result<Job> {
    for name in ["failhard", "pause", "rollback", "rollback_all", "no_undo"] {
        flag(fields, name)?;
    }
    health(fields)?;
    job.provenance.note = note(fields)?;
    let setting = |name: &&str| Some((format!("ssh_{name}"), fields.get(name)?));
    let settings = Dict::from_iter(ROLLOUT.iter().filter_map(setting));
    job.streams = flag(fields, "stream")?;
    job.provenance.on_cluster = flag(fields, "cluster")?;
    (job.pace, job.caution) = (Pace::of(&settings), Caution::of(&settings));
    Ok(match flag(fields, "plan")? {
        true => job.plan(),
        false => job,
    })
}

pub fn health(fields: &Dict) -> Result<Option<String>> {
    typed(fields, "health", "text", |it| {
        it.as_str().map(str::to_owned)
    })
}

pub fn note(fields: &Dict) -> Result<Option<String>> {
    typed(fields, "note", "text", |it| it.as_str().map(str::to_owned))
}

pub fn without_nulls(fields: &Dict) -> Dict {
    fields.iter().filter(|(_, it)| !it.is_none()).collect()
}

pub fn only(fields: &Dict, known: &[&str], what: &str) -> Result<()> {
    let is_known = |name: &Value| name.as_str().is_some_and(|name| known.contains(&name));
    match fields.keys().iter().find(|name| !is_known(name)) {
        Some(name) => Err(Problem::invalid(format!(
            "`{name}` is not {what} that a request may set; those are {}",
            known.join(", ")
        ))),
        None => Ok(()),
    }
}

pub fn flag(fields: &Dict, name: &str) -> Result<bool> {
    Ok(typed(fields, name, "true or false", as_flag)? == Some(true))
}

pub fn required(fields: &Dict, name: &str) -> Result<String> {
    let text = fields.get_str(name).filter(|text| !text.is_empty());
    text.ok_or_else(|| Problem::invalid(format!("`{name}` must be given, as text")))
}

pub fn typed<T>(
    fields: &Dict,
    name: &str,
    kind: &str,
    read: impl Fn(&Value) -> Option<T>,
) -> Result<Option<T>> {
    let wrong = || Problem::invalid(format!("`{name}` must be {kind}"));
    let given = fields.get(name).filter(|value| !value.is_none());
    given
        .map(|value| read(&value).ok_or_else(wrong))
        .transpose()
}

fn mapping(fields: &Dict, name: &str) -> Result<Option<Dict>> {
    typed(fields, name, "a mapping", |value| value.as_dict().cloned())
}

/// As a minion reads them: `name=value` is a named argument, and other text stays text.
pub fn arguments(fields: &Dict) -> Result<Args> {
    let given = match fields.get("arg").unwrap_or_default() {
        Value::None => Vec::new(),
        Value::List(items) => items.to_vec(),
        one => vec![one],
    };
    let (mut args, named, mut room) = (command_line(fields)?, Dict::new(), Room::default());
    for value in args.positional.iter().chain(args.named.values()) {
        room.take(value.clone())?;
    }
    for value in given {
        match (value.as_str().and_then(words::split_named), value.as_dict()) {
            (Some((name, text)), _) => drop(named.insert(name, room.take(words::value(text))?)),
            (_, Some(dict)) if dict.contains_key("__kwarg__") => named.update(dict),
            _ => args.positional.push(value),
        }
    }
    named.update(&mapping(fields, "kwarg")?.unwrap_or_default());
    named.extend(mapping(fields, "pillar")?.map(|pillar| ("pillar", pillar)));
    named.remove("__kwarg__");
    // The one that counted could make a dry run real.
    if let Some(name) = args.named.keys().find(|name| named.contains_key(name)) {
        return Err(Problem::invalid(format!(
            "`{name}` is given twice, once in `words`"
        )));
    }
    args.named
        .extend(named.iter().map(|(name, value)| (name.to_string(), value)));
    Ok(args)
}

/// The arguments in `words`, split as by a shell and typed as by `rsalt-ssh`.
fn command_line(fields: &Dict) -> Result<Args> {
    let kind = "text in which each quote is closed";
    let split = typed(fields, "words", kind, |it| {
        // A shell would take the rest for a comment, and `test=True` may be in it.
        let (text, mark) = (it.as_str()?, '\0');
        let words = shlex::split(&text.replace('#', "\0")).filter(|_| !text.contains(mark))?;
        Some(Vec::from_iter(
            words.iter().map(|word| word.replace(mark, "#")),
        ))
    })?;
    let split = split.unwrap_or_default();
    words::check_test(&split).map_err(Problem::invalid)?;
    let mut args = words::parse(&split);
    words::keep_versions(
        &fields.get_str("fun").unwrap_or_default(),
        &split,
        &mut args,
    );
    Ok(args)
}

pub fn target(fields: &Dict) -> Result<Target> {
    let kind = |name| {
        typed(fields, name, "a kind of target", |it| {
            TargetKind::named(it.as_str()?)
        })
    };
    let kind = kind("tgt_type")?.or(kind("expr_form")?);
    match fields.get("tgt").filter(|it| it.as_list().is_some()) {
        Some(ids) if matches!(kind, None | Some(TargetKind::List)) => as_texts(&ids)
            .map(|ids| Target::list(&ids))
            .ok_or_else(|| Problem::invalid("`tgt` must be text, or a list of ids")),
        _ => Ok(Target::new(
            kind.unwrap_or(TargetKind::Glob),
            required(fields, "tgt")?,
        )),
    }
}

pub fn inventory(fields: &Dict) -> Result<Option<Dict>> {
    let hosts = mapping(fields, "hosts")?;
    for (id, keys) in hosts.iter().flatten() {
        if id.as_str().is_none() {
            return Err(Problem::invalid(format!("put the host id {id} in quotes")));
        }
        let wrong = || Problem::invalid(format!("host `{id}` must be a mapping"));
        only(
            keys.as_dict().ok_or_else(wrong)?,
            &HOST_KEYS,
            "a roster key",
        )?;
    }
    Ok(hosts)
}

/// The request may hold secrets, so its digest is keyed, and the key is stored only as a digest.
fn receipt(fields: &Dict) -> Result<Option<Receipt>> {
    let read = |value: &Value| value.as_str().map(str::to_owned);
    let Some(key) = typed(fields, "idempotency_key", "text", read)? else {
        return Ok(None);
    };
    let mut entries = fields.entries();
    entries.sort_by_key(|(name, _)| name.to_string());
    let mut mac = Hmac::<Sha256>::new_from_slice(key.as_bytes()).map_err(Problem::ours)?;
    mac.update(to_json(&Dict::from_iter(entries).into()).as_bytes());
    Ok(Some(Receipt {
        key: Digest::of(key.as_bytes()).to_string(),
        mac: hex::encode(mac.finalize().into_bytes()),
    }))
}
