//! Tab completion. A shell's script hands the program the line, as `PROGRAM __complete SHELL …`,
//! and gets back a line that says `words`, `files` or `folders`, and then the words.

mod line;
mod site_names;

use std::collections::BTreeSet;
use std::sync::mpsc;
use std::time::Duration;

use rsalt_arguments::words::split_named;
use rsalt_output::harmless;

use self::line::Line;
use self::site_names::SiteNames;
use super::exit::Failure;
use super::flags::{Flag, TARGET, Takes};
use super::parser::Program;
use super::screen::print_text;
use super::site::takes_a_jid;
use crate::library::runners::{RUNNERS, Runner};
use crate::model::signatures;

/// An inventory's script or a locked store must not freeze the shell.
const PATIENCE: Duration = Duration::from_secs(3);

/// What a program's words are.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Words {
    Call,
    Runner,
    Copy,
    None,
}

enum Offer {
    Words(Vec<Candidate>),
    Files,
    Folders,
}

/// A word, and what the shell may show beside it.
type Candidate = (String, String);

/// The script for a shell that asks the program.
pub fn script(shell: &str, program: &str) -> Option<String> {
    let text = match shell {
        "bash" => include_str!("script.bash"),
        "zsh" => include_str!("script.zsh"),
        "fish" => include_str!("script.fish"),
        _ => return None,
    };
    Some(text.replace("PROGRAM", program).trim_end().to_owned())
}

/// Answers, if a shell's script is what started the program.
pub fn if_asked(program: &Program, words: Words) -> Option<Result<u8, Failure>> {
    let typed = std::env::args_os().skip(1);
    let typed = Vec::from_iter(typed.map(|word| word.to_string_lossy().into_owned()));
    let [marker, shell, rest @ ..] = &typed[..] else {
        return None;
    };
    if marker != "__complete" {
        return None;
    }
    log::set_max_level(log::LevelFilter::Off);
    let (all, replaced) = match (shell.as_str(), rest) {
        ("bash", [line, replaced]) => (line::split(line), Some(replaced.len())),
        _ => (rest.to_vec(), None),
    };
    let line = Line::read(program, &all);
    // bash parts words at `=`, `:` and `@` too, and replaces only the last part.
    let kept = replaced.map_or(0, |length| line.whole.len().saturating_sub(length));
    let (start, whole) = (line.start.clone(), line.whole.clone());
    let flags = Vec::from_iter(program.flags());
    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(move || sender.send(offer(&line, &flags, words)));
    let text = match receiver.recv_timeout(PATIENCE) {
        Ok(Offer::Files) => "files".to_owned(),
        Ok(Offer::Folders) => "folders".to_owned(),
        Ok(Offer::Words(found)) => {
            let shown = |(word, about): Candidate| {
                let word = is_plain(&word).then(|| format!("{start}{word}"))?;
                let about = harmless(&about).replace(['\t', '\r', '\n'], " ");
                word.starts_with(&whole)
                    .then_some(format!("\n{}\t{about}", word.get(kept..)?))
            };
            "words".to_owned() + &String::from_iter(found.into_iter().filter_map(shown))
        }
        Err(_) => "words".to_owned(),
    };
    Some(print_text(text))
}

/// Whether it means itself to a shell. An inventory or a tree may have any name in it.
fn is_plain(word: &str) -> bool {
    (word.chars()).all(|letter| letter.is_alphanumeric() || "-_.,:/@=+%".contains(letter))
}

fn bare<S: Into<String>>(words: impl IntoIterator<Item = S>) -> Vec<Candidate> {
    (words.into_iter().map(|it| (it.into(), String::new()))).collect()
}

fn offer(line: &Line, flags: &[&'static Flag], words: Words) -> Offer {
    let site = SiteNames::new(line);
    if let Some(flag) = line.awaited {
        return value_of(flag, &site);
    }
    if line.is_a_flag {
        let long = |flag: &&Flag| (format!("--{}", flag.name()), flag.help.to_owned());
        let help = ("--help".to_owned(), "Print help".to_owned());
        return Offer::Words(flags.iter().map(long).chain([help]).collect());
    }
    let has = |setting| line.settings.contains_key(setting);
    Offer::Words(match (words, &line.words[..]) {
        (Words::None, _) => Vec::new(),
        (Words::Call, _) if has("retry_jid") || has("ssh_apply_plan") => Vec::new(),
        (Words::Call | Words::Copy, []) => targets(line, &site),
        (Words::Copy, [_]) if has("fetch") => Vec::new(),
        (Words::Copy, _) => return Offer::Files,
        (Words::Call, _) if has("raw_shell") || has("undo_jid") => Vec::new(),
        (Words::Call, [_]) => functions(&line.whole, &site),
        (Words::Call, [_, function, given @ ..]) => {
            arguments(line, &site, &parameters_of(function), given)
        }
        (Words::Runner, []) => (RUNNERS.iter())
            .map(|runner| (runner.name.to_owned(), runner.about.to_owned()))
            .collect(),
        (Words::Runner, [function, given @ ..]) => {
            let parameters = Runner::named(function).map_or("", |it| it.parameters);
            let parameters = Vec::from_iter(parameters.split_whitespace());
            if matches!(line.named.as_deref(), Some("grains" | "answers")) {
                return Offer::Files;
            }
            arguments(line, &site, &parameters, given)
        }
    })
}

fn value_of(flag: &Flag, site: &SiteNames) -> Offer {
    Offer::Words(match flag.takes {
        Takes::One("FILE" | "PATH") => return Offer::Files,
        Takes::One("DIR") => return Offer::Folders,
        Takes::One("JID") if flag.setting != "jid" => site.jids(),
        Takes::One("BOOL") => bare(["True", "False"]),
        Takes::One("FORMAT") => {
            let salts = rsalt_output::Format::NAMES.map(|row| row.0);
            bare(BTreeSet::from_iter(
                choices_in(flag.help).into_iter().chain(salts),
            ))
        }
        _ => bare(choices_in(flag.help)),
    })
}

/// The words of `a, b or c` in a flag's help, so that the two cannot differ.
fn choices_in(help: &str) -> Vec<&str> {
    let Some((before, after)) = help.split_once(" or ").filter(|it| it.0.contains(", ")) else {
        return Vec::new();
    };
    let mut words = Vec::from_iter(before.rsplit(", "));
    let first = words.iter().position(|it| it.contains(' '));
    if let Some(first) = first {
        words.truncate(first + 1);
        words[first] = words[first].rsplit(' ').next().unwrap_or_default();
    }
    words.extend(after.split([' ', ';', ',']).next());
    words
}

fn targets(line: &Line, site: &SiteNames) -> Vec<Candidate> {
    let (hosts, groups) = site.hosts_and_groups();
    match line.settings.get_str(TARGET).as_deref() {
        None | Some("list" | "pcre") => bare(hosts),
        Some("nodegroup") => bare(groups),
        Some("compound") => bare(groups.iter().map(|it| format!("N@{it}")).chain(hosts)),
        Some(_) => Vec::new(),
    }
}

/// The module first, since there are hundreds of functions.
fn functions(typed: &str, site: &SiteNames) -> Vec<Candidate> {
    let native = signatures::functions().keys().copied();
    let all = native.chain(rsalt_sls::pure::names()).map(str::to_owned);
    let all = BTreeSet::from_iter(all.chain(site.own_functions()));
    if typed.contains('.') {
        return bare(all);
    }
    let module = |name: &String| Some(name[..=name.find('.')?].to_owned());
    bare(BTreeSet::from_iter(all.iter().filter_map(module)))
}

fn parameters_of(function: &str) -> Vec<&'static str> {
    let native = signatures::functions().get(function).into_iter();
    let mut names = Vec::from_iter(
        native
            .flat_map(|it| it.required.iter().chain(&it.optional))
            .copied(),
    );
    if takes_a_jid(function) && names.first() != Some(&"jid") {
        names.insert(0, "jid");
    }
    names
}

fn arguments(
    line: &Line,
    site: &SiteNames,
    parameters: &[&str],
    given: &[String],
) -> Vec<Candidate> {
    let place = given.iter().filter(|it| split_named(it).is_none()).count();
    let mut found = match line.named.as_deref().or(parameters.get(place).copied()) {
        Some("jid") => site.jids(),
        Some("tgt") => bare(site.hosts_and_groups().0),
        Some("test") if line.named.is_some() => bare(["True", "False"]),
        Some("saltenv") if line.named.is_some() => bare(site.environments()),
        Some("mods") => bare(site.sls_names()),
        Some("exclude") if line.named.is_some() => bare(site.sls_names()),
        _ => Vec::new(),
    };
    if line.start.is_empty() && (found.is_empty() || !line.whole.is_empty()) {
        let unfilled = parameters.iter().skip(place);
        found.extend(bare(unfilled.map(|name| format!("{name}="))));
    }
    found
}
