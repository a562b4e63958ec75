//! No edit loses another's.

use std::io::Write;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::{Value, json};

use crate::{Folder, answer, with};

const WRITERS: usize = 10;

#[track_caller]
fn has_each_once(text: &str) {
    for number in 0..WRITERS {
        assert_eq!(text.matches(&format!("key{number}")).count(), 1, "{text}");
    }
}

#[test]
fn parallel_states_keep_each_others_edits_by_any_path() {
    type Editor = fn(&str) -> Value;
    let editors: [(&str, Editor); 7] = [
        ("file.append", |key| json!({"text": key})),
        ("file.prepend", |key| json!({"text": key})),
        (
            "file.keyvalue",
            |key| json!({"key": key, "value": 1, "append_if_not_found": true}),
        ),
        (
            "file.replace",
            |key| json!({"pattern": key, "repl": key, "append_if_not_found": true}),
        ),
        (
            "file.line",
            |key| json!({"mode": "insert", "location": "end", "content": key}),
        ),
        (
            "file.serialize",
            |key| json!({"dataset": {key: 1}, "merge_if_exists": true}),
        ),
        (
            "ini.options_present",
            |key| json!({"sections": {"a": {key: 1}}}),
        ),
    ];
    let (folder, mut states) = (Folder::new(), Vec::new());
    for (function, arguments) in editors {
        let paths = [
            folder.write(function, ""),
            folder.path(&format!("{function}.link")),
        ];
        std::os::unix::fs::symlink(&paths[0], &paths[1]).unwrap();
        for number in 0..WRITERS {
            let arguments = with(
                arguments(&format!("key{number}")),
                "name",
                &paths[number % 2],
            );
            states.push((function, with(arguments, "parallel", true)));
        }
    }

    for result in folder.apply(&states) {
        assert_eq!(result["result"], true, "{result:#}");
    }

    for (function, _) in editors {
        has_each_once(&folder.read(function));
    }
}

#[test]
fn jobs_at_once_keep_each_others_edits() {
    let folder = Folder::new();
    let path = folder.path("file").display().to_string();
    let mut jobs = Vec::new();
    for number in 0..WRITERS {
        let key = &format!("key{number}");
        jobs.push(folder.start(&["ini.set_option", &path, &format!("{{a: {{{key}: 1}}}}")]));
        jobs.push(folder.start(&["hosts.add_host", "10.0.0.1", key]));
        jobs.push(folder.start(&["grains.append", "roles", key]));
    }
    jobs.into_iter().map(answer).for_each(drop);

    has_each_once(&folder.read("file"));
    has_each_once(&folder.read("hosts"));
    has_each_once(&folder.call(&["grains.get", "roles"]).to_string());
}

#[test]
fn an_append_to_a_live_log_loses_none_of_its_lines() {
    let folder = Folder::new();
    let path = folder.write("log", "");
    let mut log = std::fs::File::options().append(true).open(&path).unwrap();
    let state = |number: usize| {
        // Short and long texts take different ways.
        let text = format!("key{number} {}", "x".repeat(number * 1000));
        ("file.append", json!({"name": path, "text": text}))
    };
    let states: Vec<_> = (0..WRITERS).map(state).collect();
    let is_done = AtomicBool::new(false);

    let (written, results) = std::thread::scope(|scope| {
        let writer = scope.spawn(|| {
            let mut written = 0;
            while !is_done.load(Ordering::Relaxed) && written < 500_000 {
                log.write_all(b"request\n").unwrap();
                written += 1;
                std::thread::sleep(std::time::Duration::from_micros(100));
            }
            written
        });
        let results = folder.apply(&states);
        is_done.store(true, Ordering::Relaxed);
        (writer.join().unwrap(), results)
    });

    assert!(
        results.iter().all(|it| it["result"] == true),
        "{results:#?}"
    );
    let text = folder.read("log");
    assert_eq!(text.matches("request\n").count(), written);
    has_each_once(&text);
}

/// `check_cmd` runs between the reading and the writing, and so can play the other program.
fn merge_beside(folder: &Folder, script: &str) -> Value {
    let path = folder.write("data", "old: 1\n");
    let script = folder.write(
        "other.sh",
        format!("cd {}\n{script}", folder.path("").display()),
    );
    let check_cmd = format!("sh {}", script.display());
    let arguments = json!({"name": path, "dataset": {"ours": 1}, "merge_if_exists": true, "check_cmd": check_cmd});
    folder.apply(&[("file.serialize", arguments)]).remove(0)
}

#[test]
fn an_edit_starts_again_when_another_program_changed_the_file() {
    let folder = Folder::new();
    let result = merge_beside(&folder, "grep -q theirs data || echo 'theirs: 1' >>data");
    assert_eq!(result["result"], true, "{result:#}");
    assert_eq!(folder.read("data"), "old: 1\nours: 1\ntheirs: 1\n");
}

#[test]
fn an_edit_gives_up_on_a_file_that_keeps_changing() {
    let folder = Folder::new();
    let result = merge_beside(&folder, "echo '# theirs' >>data");
    assert_eq!(result["result"], false);
    assert!(
        result["comment"]
            .as_str()
            .unwrap()
            .contains("another program keeps changing it"),
        "{result:#}"
    );
    assert_eq!(
        folder.read("data"),
        format!("old: 1\n{}", "# theirs\n".repeat(5))
    );
}
