//! What history says of a job's call. It is kept for long, on the hosts too, so free text is left out.

use rsalt_value::Value;
use rsalt_wire::JobCaption;

use super::outline::{self, LEFT_OUT};
use crate::config::as_flag;
use crate::jobs::spec::stored_effect;
use crate::model::{CallSpec, Effect, JobSpec, signatures};

const LONGEST_LINE: usize = 2000;
/// Only their first argument is kept.
const TAKE_CONTENT: [&str; 8] = [
    "cron.set_env",
    "debconf.set",
    "file.append",
    "file.blockreplace",
    "file.line",
    "file.prepend",
    "file.replace",
    "file.write",
];
/// With one of these, a function that has it only says what it would do.
const REHEARSALS: [&str; 4] = ["dry_run", "list_only", "search_only", "test"];

/// An argument as it may be kept.
struct Word<'a> {
    /// `None` for a positional one of a function whose signature is not known.
    parameter: Option<&'a str>,
    is_named: bool,
    text: String,
}

/// For the host's own record. `None` if the job has no place there.
pub fn for_host(job: &JobSpec) -> Option<JobCaption> {
    (job.inputs.is_some() && effect(job) != Effect::Reads).then(|| JobCaption {
        arguments: arguments_line(&job.call),
        note: job.provenance.note.clone(),
    })
}

/// What the job is to history.
pub fn effect(job: &JobSpec) -> Effect {
    let is_on = |name: &str| {
        let given = job.call.named.get(name);
        REHEARSALS.contains(&name) && given.is_some_and(|it| as_flag(&it.shown()) == Some(true))
    };
    // The mine's call only stands for the function that it asks.
    let is_idle = || job.call.function == "mine.answer" || parameters(&job.call).any(is_on);
    match stored_effect(job) {
        Effect::Changes if is_idle() => Effect::Reads,
        effect => effect,
    }
}

pub fn arguments_line(call: &CallSpec) -> String {
    let words = words(call).into_iter();
    let mut words = Vec::from_iter(words.map(|word| match word.parameter {
        Some(name) if word.is_named => format!("{name}={}", word.text),
        _ => word.text,
    }));
    let kept = match call.function.as_str() {
        "state.single" => 2,
        function if TAKE_CONTENT.contains(&function) => 1,
        _ => usize::MAX,
    };
    if words.len() > kept {
        words.truncate(kept);
        words.push(LEFT_OUT.to_owned());
    }
    let mut line = words.join(" ");
    if line.len() > LONGEST_LINE {
        line.replace_range(line.floor_char_boundary(LONGEST_LINE).., LEFT_OUT);
    }
    line
}

/// What a function changes: where it puts something, or else its first argument.
pub fn names_changed(call: &CallSpec) -> Vec<String> {
    let wanted: &[&str] = match call.function.as_str() {
        "file.move" | "file.rename" => &["src", "dst"],
        "file.link" | "file.symlink" => &["path"],
        _ => &["dest", "dst"],
    };
    let words = words(call);
    let is_wanted = |word: &&Word| word.parameter.is_some_and(|it| wanted.contains(&it));
    let names = Vec::from_iter(words.iter().filter(is_wanted).map(|it| it.text.clone()));
    let is_first = |word: &&Word| {
        !word.is_named || matches!(word.parameter, Some("cmd" | "name" | "path" | "pkgs"))
    };
    match names.is_empty() {
        true => vec![(words.iter().find(is_first)).map_or_else(String::new, |it| it.text.clone())],
        false => names,
    }
}

fn parameters(call: &CallSpec) -> impl Iterator<Item = &'static str> {
    let native = signatures::functions().get(call.function.as_str());
    (native.into_iter()).flat_map(|it| it.required.iter().chain(&it.optional).copied())
}

/// In the order of the signature.
fn words(call: &CallSpec) -> Vec<Word<'_>> {
    let known = Vec::from_iter(parameters(call));
    let mut named = Vec::from_iter(&call.named);
    named.sort_by_key(|(name, _)| (known.iter().position(|it| it == name)).unwrap_or(usize::MAX));
    let state = (call.named.get("fun").or(call.positional.first())).map(|it| it.shown());
    let is_command_state = call.function == "state.single"
        && state.is_some_and(|it| it.to_string().starts_with("cmd."));
    let positional = (call.positional.iter().enumerate())
        .map(|(place, it)| (known.get(place).copied(), Some(place), it.shown()));
    let named = (named.into_iter()).map(|(name, it)| (Some(name.as_str()), None, it.shown()));
    let words = positional.chain(named).map(|(parameter, place, value)| {
        let is_command = call.is_raw()
            || parameter == Some("cmd")
            || (is_command_state && parameter == Some("name"));
        let is_free = matches!(parameter, Some("args" | "code" | "data" | "opts"))
            || (parameter.is_none() && place != Some(0));
        let text = match value.as_str() {
            Some(command) if is_command => outline::of(command),
            _ if is_free || (is_command && value.as_list().is_some()) || !is_plain(&value) => {
                LEFT_OUT.to_owned()
            }
            _ => value.to_string(),
        };
        Word {
            parameter,
            is_named: place.is_none(),
            text,
        }
    });
    words.collect()
}

/// A single word, a path, or a list of those.
fn is_plain(value: &Value) -> bool {
    match (value.as_str(), value.as_list()) {
        (Some(path), _) if path.starts_with('/') => !path.contains('\n'),
        (Some(word), _) => !word.contains(char::is_whitespace),
        (_, Some(_)) => value.to_vec().iter().flatten().all(is_plain),
        _ => value.as_dict().is_none(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Work;

    #[test]
    fn a_call_keeps_its_names_and_loses_its_free_text() {
        for (typed, line, names) in [
            ("pkg.install|pkgs=[a, b]", "pkgs=['a', 'b']", "['a', 'b']"),
            (
                "cmd.run|cwd=/srv|cmd=db -pSECRET",
                "cmd=db -p… cwd=/srv",
                "db -p…",
            ),
            ("cmd.script|salt://s|SECRET", "salt://s …", "salt://s"),
            ("mysql.query|db|SET PASSWORD 'SECRET'", "db …", "db"),
            ("custom.login|ada|SECRET", "ada …", "ada"),
            ("file.write|args=SECRET|path=/a b", "path=/a b …", "/a b"),
            ("file.copy|/a|/b", "/a /b", "/b"),
            ("file.rename|/a|dst=/b", "/a dst=/b", "/a /b"),
            ("file.symlink|/a|/b", "/a /b", "/b"),
            (
                "state.single|cmd.run|db -pSECRET|unless=x",
                "cmd.run db -p… …",
                "cmd.run",
            ),
        ] {
            let words = Vec::from_iter(typed.split('|').map(str::to_owned));
            let (function, args) = (words[0].clone(), rsalt_arguments::words::parse(&words[1..]));
            let call = CallSpec::of(&Work::Call { function, args }, &[]);
            assert_eq!(arguments_line(&call), line);
            assert_eq!(names_changed(&call).join(" "), names);
        }
    }
}
