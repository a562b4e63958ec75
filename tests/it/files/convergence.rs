//! Seeded states on seeded files: a dry run changes nothing and predicts the real run, and a
//! second run changes nothing.

use super::{Results, debian};

const STATES: usize = 300;
const LINES: [&str; 7] = ["a=1", "a=2", "b=1", "#a=1", "  b=1", "", "[main]"];
/// `@` stands for a line.
const TEXT_STATES: [&str; 13] = [
    "file.managed: [contents: ['@', '@'], mode: 640]",
    "file.append: [text: ['@', '@']]",
    "file.prepend: [text: '@', header: true]",
    "file.replace: [pattern: '^a=[0-9]', repl: a=3, append_if_not_found: true]",
    "file.line: [mode: insert, location: end, content: '@x']",
    "file.line: [mode: ensure, after: main, content: '@x']",
    "file.keyvalue: [key_values: {a: 2, b: 1}, append_if_not_found: true]",
    "file.keyvalue: [key: a, value: 1, uncomment: '#', prepend_if_not_found: true]",
    "file.blockreplace: [content: '@', append_if_not_found: true]",
    "file.comment: [regex: ^a=, ignore_missing: true]",
    "file.uncomment: [regex: ^a=]",
    "ini.options_present: [sections: {a: 2, main: {b: 2, c: 3}}]",
    "ini.sections_present: [sections: [main, more]]",
];
const PATH_STATES: [&str; 7] = [
    "file.managed: [contents: '@', user: deploy, follow_symlinks: false]",
    "file.managed: [mode: 600, group: users]",
    "file.directory: [force: true, mode: 750, user: deploy, recurse: [user, mode]]",
    "file.directory: [clean: true]",
    "file.symlink: [target: /srv, force: true, user: deploy]",
    "file.copy: [source: /etc/hostname, mode: 600]",
    "file.absent: []",
];
const PATHS: [&str; 5] = [
    ":",
    "touch $p",
    "mkdir -p $p/sub",
    "ln -s $p.none $p",
    "touch $p.real && ln -s $p.real $p",
];

struct Dice(u64);

impl Dice {
    fn pick<'a>(&mut self, choices: &[&'a str]) -> &'a str {
        self.0 = self.0 * 48271 % 2_147_483_647;
        choices[self.0 as usize % choices.len()]
    }
}

#[test]
fn a_dry_run_predicts_the_real_run_and_a_second_changes_nothing() {
    let mut dice = Dice(7);
    let (mut setup, mut sls) = (String::new(), String::new());
    for index in 0..STATES {
        let (start, state) = if index % 3 == 0 {
            (dice.pick(&PATHS).to_owned(), dice.pick(&PATH_STATES))
        } else {
            let lines = (0..index % 7)
                .map(|_| dice.pick(&LINES))
                .collect::<Vec<_>>();
            let end = dice.pick(&[r"\n", r"\n", r"\r\n"]);
            (
                format!("printf '{}{}' > $p", lines.join(end), dice.pick(&[end, ""])),
                dice.pick(&TEXT_STATES),
            )
        };
        setup += &format!("p=/srv/{index}; {start}\n");
        let state = state
            .replacen('@', dice.pick(&LINES), 1)
            .replace('@', dice.pick(&LINES));
        sls += &format!("/srv/{index}: {{{state}}}\n");
    }
    let (host, site) = debian(&setup);
    let survey = || host.sh("find /srv -printf '%p %y %m %u %g %s %l %T@ %C@\n' | sort");
    let before = survey();

    let dry = Results::of(&site, &sls, &["test=True"]);
    assert_eq!(survey(), before);
    let real = Results::of(&site, &sls, &[]);
    let after = survey();
    let again = Results::of(&site, &sls, &[]);

    assert!(real.changed().len() > STATES / 2);
    for (id, state) in &real.0 {
        let case = |text: &str| {
            text.lines()
                .find(|line| line.contains(&format!("{id}:")) || line.contains(&format!("{id};")))
                .unwrap()
                .to_owned()
        };
        let about = format!(
            "{}\n{}\n{:#}\n{state:#}\n{:#}",
            case(&setup),
            case(&sls),
            dry.0[id],
            again.0[id]
        );
        let has_changed = real.changed().contains(&id.as_str());
        let predicted = if has_changed {
            serde_json::Value::Null
        } else {
            state["result"].clone()
        };
        assert_eq!(dry.0[id]["result"], predicted, "{about}");
        let diff = &dry.0[id]["changes"]["diff"];
        assert!(
            diff.is_null() || *diff == state["changes"]["diff"],
            "{about}"
        );
        assert_eq!(again.0[id]["result"], state["result"], "{about}");
        assert!(!again.changed().contains(&id.as_str()), "{about}");
    }
    assert_eq!(survey(), after);
}
