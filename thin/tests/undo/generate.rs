//! Random hosts and random trees, over so few names that they often meet.

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use serde_json::{Value, json};

const NAMES: [&str; 4] = ["a", "b", "c", "d e"];
const TEXTS: [&str; 5] = [
    "",
    "one\ntwo\n",
    "key=old\n# two\n",
    "[main]\nkey = 1\n",
    "no end",
];

/// What the trees take their files and archives from.
const SOURCES: &str = "
    mkdir -p ../salt/tree/a/b ../salt/tree/c
    for name in a/b/c a/a 'd e' b; do echo \"from $name\" > \"../salt/tree/$name\"; done
    ln -s b ../salt/tree/link
    tar -C ../salt/tree -cf ../salt/tree.tar a b c 'd e' link
";

pub struct Generator {
    pub random: StdRng,
    pub is_root: bool,
}

impl Generator {
    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        *choices.choose(&mut self.random).unwrap()
    }

    pub fn below(&mut self, limit: usize) -> usize {
        self.pick(&Vec::from_iter(0..limit))
    }

    fn relative(&mut self) -> String {
        let depth = self.pick(&[1, 1, 2, 2, 3]);
        Vec::from_iter((0..depth).map(|_| self.pick(&NAMES))).join("/")
    }

    fn path(&mut self) -> String {
        format!("@/{}", self.relative())
    }

    /// A script. A line that meets another's work may fail. No link leads out of the folder.
    pub fn host(&mut self) -> String {
        let mut script = format!("{SOURCES}\nset +e; exec 2>/dev/null\n");
        for _ in 0..4 + self.below(16) {
            let (path, other) = (self.relative(), self.relative());
            script += &format!("mkdir -p \"$(dirname '{path}')\"; ");
            script += &match self.below(12) {
                0..=4 => format!("printf '{}' > '{path}'", self.pick(&TEXTS)),
                5 => format!("mkdir '{path}'"),
                6 => format!("ln -sT \"$PWD/{other}\" '{path}'"),
                7 => format!(
                    "chmod {} '{path}'",
                    self.pick(&["700", "750", "2775", "4755"])
                ),
                8 if self.is_root => format!("chown -h 1:2 '{path}'"),
                9 => format!("touch -d 2001-02-03 '{path}'"),
                10 => format!("printf '\\377\\0' > '{path}'/\"$(printf 'n\\377')\""),
                _ => format!("ln -sT nowhere '{path}'"),
            };
            script += "\n";
        }
        script + "true"
    }

    pub fn tree(&mut self) -> String {
        let mut sls = String::new();
        for index in 0..2 + self.below(10) {
            let (function, arguments) = self.state();
            let arguments = arguments.as_object().unwrap().iter();
            let arguments = Vec::from_iter(arguments.map(|(key, value)| json!({key: value})));
            sls += &format!("s{index}: {}\n", json!({function: arguments}));
        }
        // States that run at once must keep apart, or their outcome has no order.
        for index in 0..self.pick(&[0, 0, 3]) {
            let arguments = json!([{"name": format!("@/p{index}/f")}, {"contents": "p"}, {"makedirs": true}, {"parallel": true}]);
            sls += &format!("p{index}: {}\n", json!({"file.managed": arguments}));
        }
        sls
    }

    fn state(&mut self) -> (&'static str, Value) {
        let (name, other, text) = (self.path(), self.path(), self.pick(&TEXTS));
        let (mode, flag) = (
            self.pick(&["0600", "0644", "0755"]),
            self.pick(&[true, false]),
        );
        let owner = if self.is_root {
            self.pick(&[None, Some("daemon")])
        } else {
            None
        };
        match self.below(20) {
            0..=2 => (
                "file.managed",
                json!({"name": name, "contents": text, "mode": mode, "user": owner, "makedirs": true, "follow_symlinks": flag}),
            ),
            3 => (
                "file.managed",
                json!({"name": name, "mode": mode, "replace": false}),
            ),
            4 => (
                "file.directory",
                json!({"name": name, "makedirs": true, "force": flag, "mode": "0750"}),
            ),
            5 => (
                "file.directory",
                json!({"name": name, "user": owner, "dir_mode": "0711", "file_mode": mode, "recurse": if owner.is_some() { json!(["user", "mode"]) } else { json!(["mode"]) }}),
            ),
            6 => ("file.directory", json!({"name": name, "clean": true})),
            7 | 8 => ("file.absent", json!({"name": name})),
            9 => (
                "file.symlink",
                json!({"name": name, "target": other, "force": true, "makedirs": true}),
            ),
            10 => (
                "file.symlink",
                json!({"name": name, "target": "nowhere", "backupname": other, "force": flag}),
            ),
            11 => (
                "file.append",
                json!({"name": name, "text": "more", "makedirs": true}),
            ),
            12 => (
                "file.replace",
                json!({"name": name, "pattern": "o", "repl": "0", "append_if_not_found": true}),
            ),
            13 => (
                "file.rename",
                json!({"name": name, "source": other, "force": true, "makedirs": flag}),
            ),
            14 => (
                "file.copy",
                json!({"name": name, "source": other, "force": true, "makedirs": true}),
            ),
            15 => (
                "file.recurse",
                json!({"name": name, "source": "salt://tree", "clean": flag, "keep_symlinks": true, "force_symlinks": true}),
            ),
            16 => (
                "archive.extracted",
                json!({"name": name, "source": "salt://tree.tar", "enforce_toplevel": false, "overwrite": true, "force": true, "clean": flag}),
            ),
            17 => ("file.touch", json!({"name": name, "makedirs": flag})),
            18 => (
                "ini.options_present",
                json!({"name": name, "sections": {"main": {"key": "2"}}}),
            ),
            _ => ("file.prepend", json!({"name": name, "text": "first"})),
        }
    }
}
