//! Over generated files: after True, a reader that shares no code with the editor finds what was
//! wanted; the other lines are byte for byte the same; and a second run changes nothing.

use rand::RngExt;
use rand::rngs::StdRng;
use rand::seq::{IndexedRandom, SliceRandom};
use serde_json::{Value, json};

use crate::saved::{ANY, PLAIN, Saved};
use crate::{Folder, seeds, with};

/// What no edit here is about, though some of it comes close.
const NOISE: &[&str] = &[
    "",
    " \t",
    "# a caf\u{e9} with no end",
    "\t# indented  ",
    "#port = 22",
    "other=1",
    "spaced   =   2  ",
    "tabbed\t=\t3",
    "unwanted = 4",
    "wanted_not = 5",
];

fn pick(random: &mut StdRng, choices: &[&str]) -> String {
    (*choices.choose(random).unwrap()).to_owned()
}

fn some_of(random: &mut StdRng, choices: &[&str]) -> Vec<String> {
    (0..random.random_range(1..6))
        .map(|_| pick(random, choices))
        .collect()
}

/// Each group of lines, with noise before, between and after them.
fn among(random: &mut StdRng, noise: &[&str], groups: &[&[&str]]) -> Vec<String> {
    let mut lines = some_of(random, noise);
    for group in groups {
        lines.extend(group.iter().map(|&line| line.to_owned()));
        lines.extend(some_of(random, noise));
    }
    lines
}

/// Noise with one of these lines in it, or with none.
pub fn perhaps(random: &mut StdRng, noise: &[&str], choices: &[&str]) -> Vec<String> {
    let line = pick(random, choices);
    let count = usize::from(random.random_bool(0.8));
    among(random, noise, &[&[line.as_str()][..count]])
}

pub fn words(line: &str) -> Vec<&str> {
    line.split(|c: char| !c.is_alphanumeric() && c != '_')
        .filter(|it| !it.is_empty())
        .collect()
}

/// The lines that an edit may touch all have this word.
fn is_named(line: &str) -> bool {
    words(line).contains(&"wanted")
}

pub fn named(lines: &[String]) -> Vec<&str> {
    lines
        .iter()
        .map(String::as_str)
        .filter(|line| is_named(line))
        .collect()
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// Any text file, which the argument `name` gives.
    Text,
    /// A file for OpenSSH or mount, which the argument `config` gives.
    Config,
}

pub fn holds(
    kind: Kind,
    function: &str,
    generate: impl Fn(&mut StdRng) -> (Vec<String>, Value),
    is_right: impl Fn(&[String]) -> bool,
) {
    let folder = Folder::new();
    let (mut files, mut states) = (Vec::new(), Vec::new());
    for (seed, mut random) in seeds().enumerate() {
        let (lines, arguments) = generate(&mut random);
        let (saved, key) = match kind {
            Kind::Text => (Saved::choose(&mut random, ANY), "name"),
            Kind::Config => (
                Saved::choose(&mut random, PLAIN).with_unix_line_ends(),
                "config",
            ),
        };
        let path = folder.write(&seed.to_string(), saved.encode(&lines));
        states.push((function, with(arguments, key, &path)));
        files.push((path, saved, lines));
    }
    folder.converge(&states);
    for (seed, (path, saved, before)) in files.iter().enumerate() {
        let after = saved.decode(&std::fs::read(path).unwrap());
        let case = format!(
            "seed {seed}, {saved:?}, {:?}\n{before:#?}\n{after:#?}",
            states[seed]
        );
        assert!(is_right(&after), "{case}");
        assert_eq!(others(&after), others(before), "{case}");
    }
}

pub fn others(lines: &[String]) -> Vec<&String> {
    lines.iter().filter(|line| !is_named(line)).collect()
}

pub fn is_only_line(wanted: &'static str) -> impl Fn(&[String]) -> bool {
    move |lines| named(lines).iter().map(|line| line.trim()).eq([wanted])
}

#[test]
fn keyvalue() {
    let is_right = |lines: &[String]| named(lines).into_iter().map(words).eq([["wanted", "new"]]);
    let equals = [
        "wanted=old",
        "wanted = old",
        "wanted\t=\told ",
        "  wanted=old",
        "#wanted = old",
        "wanted=",
        "wanted = new",
    ];
    let gaps = [
        "wanted old",
        "wanted\told",
        "wanted   old",
        "\twanted old",
        "#wanted\told",
    ];
    for (separator, choices) in [
        ("=", &equals[..]),
        (" = ", &equals),
        (" ", &gaps),
        ("\t", &gaps),
    ] {
        let generate = |random: &mut StdRng| {
            let arguments =
                json!({"key": "wanted", "value": "new", "separator": separator, "uncomment": "#"});
            let place = pick(random, &["append_if_not_found", "prepend_if_not_found"]);
            (
                perhaps(random, NOISE, choices),
                with(arguments, &place, true),
            )
        };
        holds(Kind::Text, "file.keyvalue", generate, is_right);
    }
}

#[test]
fn replace() {
    let generate = |random: &mut StdRng| {
        let pattern = pick(
            random,
            &["^wanted\\b.*", "^wanted\\b.*$", "(?<![a-z])wanted\\b.*"],
        );
        let place = pick(random, &["append_if_not_found", "prepend_if_not_found"]);
        let arguments = json!({"pattern": pattern, "repl": "wanted\\t9"});
        (
            perhaps(random, NOISE, &["wanted 1", "wanted", "wanted\t9"]),
            with(arguments, &place, true),
        )
    };
    holds(
        Kind::Text,
        "file.replace",
        generate,
        is_only_line("wanted\t9"),
    );
}

#[test]
fn line() {
    for content in ["wanted 1", "wanted 1\n  wanted 2\nwanted 3\n"] {
        let is_right = |lines: &[String]| {
            let own: Vec<_> = content.lines().map(str::trim).collect();
            let all: Vec<_> = lines.iter().map(|line| line.trim()).collect();
            named(lines).len() == own.len() && all.windows(own.len()).any(|run| run == own)
        };
        let generate = |random: &mut StdRng| {
            let (groups, arguments): (&[&str], _) = match random.random_range(0..7) {
                0 => (
                    &["  wanted 0"],
                    json!({"mode": "replace", "match": "\\bwanted\\b"}),
                ),
                1 => (&["\tfirst"], json!({"mode": "ensure", "after": "first"})),
                2 => (&["  last"], json!({"mode": "ensure", "before": "last"})),
                3 => (
                    &["first", "wanted 0", "last"],
                    json!({"mode": "ensure", "after": "first", "before": "last"}),
                ),
                4 => (&["first"], json!({"mode": "insert", "after": "first"})),
                5 => (&[], json!({"mode": "insert", "location": "start"})),
                _ => (&[], json!({"mode": "insert", "location": "end"})),
            };
            (
                among(random, NOISE, &[groups]),
                with(arguments, "content", content),
            )
        };
        holds(Kind::Text, "file.line", generate, is_right);
    }
    let generate = |random: &mut StdRng| {
        let arguments = json!({"mode": "delete", "match": "\\bwanted\\b"});
        (perhaps(random, NOISE, &["wanted 1", "\twanted"]), arguments)
    };
    holds(Kind::Text, "file.line", generate, |lines| {
        named(lines).is_empty()
    });
}

#[test]
fn blockreplace() {
    let generate = |random: &mut StdRng| {
        let own: &[&str] = match random.random_range(0..3) {
            0 => &["# BEGIN wanted", "wanted old", "# END wanted"],
            1 => &["  # BEGIN wanted", "  # END wanted"],
            _ => &[],
        };
        let mut groups = [own, &["# BEGIN wanted0", "theirs", "# END wanted0"]];
        groups.shuffle(random);
        let arguments = json!({"marker_start": "# BEGIN wanted", "marker_end": "# END wanted", "content": "wanted 1\nwanted 2"});
        let place = pick(random, &["append_if_not_found", "prepend_if_not_found"]);
        (among(random, NOISE, &groups), with(arguments, &place, true))
    };
    holds(Kind::Text, "file.blockreplace", generate, |lines| {
        let margin = if named(lines)[0].starts_with(' ') {
            "  "
        } else {
            ""
        };
        let block = format!("{margin}# BEGIN wanted\nwanted 1\nwanted 2\n{margin}# END wanted");
        named(lines).len() == 4 && lines.join("\n").contains(&block)
    });
}

#[test]
fn comment_and_uncomment() {
    let generator = |choices: &'static [&'static str]| {
        move |random: &mut StdRng| {
            let line = pick(random, choices);
            (
                among(random, NOISE, &[&[&line]]),
                json!({"regex": "^wanted = 1$"}),
            )
        }
    };
    let live = generator(&["wanted = 1", "#wanted = 1"]);
    holds(
        Kind::Text,
        "file.comment",
        live,
        is_only_line("#wanted = 1"),
    );
    let commented = generator(&[
        "#wanted = 1",
        "# wanted = 1",
        "  #wanted = 1",
        "\t# wanted = 1",
        "wanted = 1",
    ]);
    holds(
        Kind::Text,
        "file.uncomment",
        commented,
        is_only_line("wanted = 1"),
    );
}

#[test]
fn append_and_prepend() {
    for function in ["file.append", "file.prepend"] {
        let generate = |random: &mut StdRng| {
            let lines = perhaps(
                random,
                NOISE,
                &["wanted = 1", "\twanted  =  1 ", "wanted=1"],
            );
            (lines, json!({"text": ["wanted = 1", "wanted 2\nwanted 3"]}))
        };
        holds(Kind::Text, function, generate, |lines| {
            let mut numbers: Vec<_> = named(lines).into_iter().map(|it| words(it)[1]).collect();
            numbers.sort_unstable();
            numbers == ["1", "2", "3"]
        });
    }
}

/// As Samba, git and MySQL read a file: indentation means nothing.
fn ini_options(lines: &[String]) -> Vec<(&str, &str, &str)> {
    let (mut section, mut options) = ("", Vec::new());
    for line in lines.iter().map(|line| line.trim()) {
        if let Some(header) = line.strip_prefix('[') {
            section = header.split(']').next().unwrap();
        } else if let Some((key, value)) = line.split_once('=').filter(|_| !line.starts_with('#')) {
            options.push((section, key.trim(), value.trim()));
        }
    }
    options
}

fn ini_file(random: &mut StdRng) -> Vec<String> {
    let noise = [NOISE, &["    deeper = 6", "; remark"]].concat();
    let mut lines = some_of(random, &noise);
    let mut names = ["a", "b", "c"];
    names.shuffle(random);
    for name in names {
        lines.push(format!(
            "[{name}]{}",
            pick(random, &["", " ", " # two", "\t; [three]"])
        ));
        lines.extend(match name {
            "b" => perhaps(
                random,
                &noise,
                &[
                    "wanted=old",
                    "wanted = old",
                    "\twanted\t= old",
                    "#wanted = old",
                ],
            ),
            _ => some_of(random, &noise),
        });
    }
    lines
}

#[test]
fn ini_options_present_and_absent() {
    fn wanted(lines: &[String]) -> Vec<(&str, &str, &str)> {
        ini_options(lines)
            .into_iter()
            .filter(|it| it.1 == "wanted")
            .collect()
    }
    let set = |random: &mut StdRng| {
        (
            ini_file(random),
            json!({"sections": {"b": {"wanted": "new"}}}),
        )
    };
    holds(Kind::Text, "ini.options_present", set, |lines| {
        wanted(lines) == [("b", "wanted", "new")]
    });
    let unset = |random: &mut StdRng| (ini_file(random), json!({"sections": {"b": ["wanted"]}}));
    holds(Kind::Text, "ini.options_absent", unset, |lines| {
        wanted(lines).is_empty()
    });
}

#[test]
fn ini_sections_present_and_absent() {
    let add = |random: &mut StdRng| {
        let lines = [ini_file(random), vec![String::new()]].concat();
        (lines, json!({"sections": ["a", "wanted"]}))
    };
    holds(Kind::Text, "ini.sections_present", add, |lines| {
        lines.last().unwrap() == "[wanted]"
    });
    let remove = |random: &mut StdRng| {
        let section = ["[wanted] # old", "wanted = 1", "  wanted.too = 2", "[next]"];
        (
            among(random, NOISE, &[&section]),
            json!({"sections": ["wanted"]}),
        )
    };
    holds(Kind::Text, "ini.sections_absent", remove, |lines| {
        named(lines).is_empty()
    });
}
