//! The states that edit a file, through `salt-call --local` in a temporary folder. They need
//! neither root nor SSH.

#![allow(clippy::disallowed_methods, reason = "a test sets its own files up")]

mod concurrency;
mod crontabs;
mod examples;
mod plans;
mod properties;
mod saved;
mod system_files;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use rand::SeedableRng;
use rand::rngs::StdRng;
use serde_json::{Value, json};

/// One generator for each case. `RSALT_EDITS=1000` is the long form.
fn seeds() -> impl Iterator<Item = StdRng> {
    let count = std::env::var("RSALT_EDITS").map_or(40, |text| text.parse().unwrap());
    (0..count).map(StdRng::seed_from_u64)
}

struct Folder(tempfile::TempDir);

impl Folder {
    fn new() -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        std::fs::create_dir(folder.path("salt")).unwrap();
        let settings = json!({
            "id": "web1",
            "state_dir": folder.path("state"),
            "hosts.file": folder.path("hosts"),
            "file_roots": {"base": [folder.path("salt")]},
            "pillar_roots": {},
        });
        folder.write("minion", settings.to_string());
        folder
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        std::fs::write(self.path(name), content).unwrap();
        self.path(name)
    }

    fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    fn start(&self, words: &[&str]) -> Child {
        let program = match std::env::var_os("RSALT_BIN_DIR") {
            Some(folder) => Path::new(&folder).join("salt-call"),
            None => env!("CARGO_BIN_EXE_salt-call").into(),
        };
        let mut command = Command::new(program);
        command
            .args(["--local", "--out=json", "-c"])
            .arg(self.0.path());
        command.args(words).stdout(Stdio::piped()).spawn().unwrap()
    }

    fn call(&self, words: &[&str]) -> Value {
        answer(self.start(words))
    }

    /// Runs states, each a function with its arguments, and returns their results in that order.
    fn apply(&self, states: &[(&str, Value)]) -> Vec<Value> {
        self.run(states, false)
    }

    fn run(&self, states: &[(&str, Value)], is_dry: bool) -> Vec<Value> {
        let declare = |(index, (function, arguments)): (usize, &(&str, Value))| {
            let arguments = arguments.as_object().unwrap().iter();
            let arguments: Vec<_> = arguments.map(|(key, value)| json!({key: value})).collect();
            format!("s{index}: {}\n", json!({*function: arguments}))
        };
        let sls: String = states.iter().enumerate().map(declare).collect();
        self.write("salt/case.sls", format!("#!yaml\n{sls}"));
        let report = self.call(&["state.apply", "case", &format!("test={is_dry}")]);
        let results = report.as_object().unwrap_or_else(|| panic!("{report}"));
        let by_id: BTreeMap<_, _> = results
            .values()
            .map(|it| (it["__id__"].as_str().unwrap(), it))
            .collect();
        (0..states.len())
            .map(|index| by_id[&*format!("s{index}")].clone())
            .collect()
    }

    /// Checks that all succeed, and that a second run changes nothing.
    #[track_caller]
    fn converge(&self, states: &[(&str, Value)]) -> Vec<Value> {
        let first = self.apply(states);
        for (index, second) in self.apply(states).iter().enumerate() {
            let state = &states[index];
            assert_eq!(
                first[index]["result"], true,
                "{state:?}: {:#}",
                first[index]
            );
            assert_eq!(second["result"], true, "again {state:?}: {second:#}");
            assert_eq!(second["changes"], json!({}), "again {state:?}");
        }
        first
    }
}

fn answer(child: Child) -> Value {
    let output = child.wait_with_output().unwrap();
    serde_json::from_slice::<Value>(&output.stdout).unwrap()["local"].take()
}

fn with(mut arguments: Value, key: &str, value: impl serde::Serialize) -> Value {
    arguments[key] = json!(value);
    arguments
}
