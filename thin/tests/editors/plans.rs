//! What a state plans, and what it then does. Each test pins both, with the files that result.

use std::fmt::Write;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use insta::assert_snapshot;
use serde_json::{Value, json};

use crate::Folder;

/// One line for each path below `folder`.
fn listing(folder: &Path) -> String {
    let paths = folder.read_dir().unwrap().map(|it| it.unwrap().path());
    let mut paths = Vec::from_iter(paths);
    paths.sort();
    let describe = |path: &std::path::PathBuf| match path.read_link() {
        Ok(target) => format!("{} -> {}\n", path.display(), target.display()),
        Err(_) if path.is_dir() => format!("{}/\n{}", path.display(), listing(path)),
        Err(_) => {
            let mode = path.metadata().unwrap().mode() & 0o7777;
            let content = std::fs::read_to_string(path).unwrap();
            format!("{} {mode:o} {content:?}\n", path.display())
        }
    };
    paths.iter().map(describe).collect()
}

/// Runs `setup` in an empty folder, for which `@` stands, and then the state: dry, for real and
/// again. The dry run must leave the folder alone, and the repeat must plan nothing.
#[track_caller]
fn plan_and_apply(setup: &str, function: &str, arguments: Value) -> String {
    let folder = Folder::new();
    let root = folder.path("root");
    let script = format!("umask 022; mkdir root; cd root; {setup}");
    let mut shell = std::process::Command::new("sh");
    let ran = shell.args(["-ec", &script]).current_dir(folder.path(""));
    assert!(ran.status().unwrap().success());
    let at = root.to_str().unwrap();
    let arguments: Value = serde_json::from_str(&arguments.to_string().replace('@', at)).unwrap();
    let run = |is_dry| {
        folder
            .run(&[(function, arguments.clone())], is_dry)
            .remove(0)
    };

    let before = listing(&root);
    let plan = run(true);
    assert_eq!(listing(&root), before, "the dry run changed the folder");
    let outcome = run(false);
    if outcome["result"] == true {
        assert_eq!(run(true)["result"], true, "the repeat has a plan");
    }

    let mut told = String::new();
    for (label, it) in [("plan", plan), ("apply", outcome)] {
        let (result, comment, changes) = (&it["result"], &it["comment"], &it["changes"]);
        writeln!(told, "{label}: {result} {comment}\n  {changes}").unwrap();
    }
    (told + &listing(&root)).replace(at, "@")
}

#[test]
fn managed_shows_the_diff_and_mode_that_it_then_applies() {
    let state = json!({"name": "@/motd", "contents": "new", "mode": "0600"});
    assert_snapshot!(plan_and_apply("echo old >motd", "file.managed", state), @r#"
    plan: null "The file @/motd is set to be changed\nNote: No changes made, actual changes may\nbe different due to other states."
      {"diff":"--- \n+++ \n@@ -1 +1 @@\n-old\n+new\n","mode":"0600"}
    apply: true "File @/motd updated"
      {"diff":"--- \n+++ \n@@ -1 +1 @@\n-old\n+new\n","mode":"0600"}
    @/motd 600 "new\n"
    "#);
}

#[test]
fn managed_keeps_the_file_if_check_cmd_refuses() {
    let state = json!({"name": "@/conf", "contents": "bad", "check_cmd": "grep -q good"});
    assert_snapshot!(plan_and_apply("echo good >conf", "file.managed", state), @r#"
    plan: null "The file @/conf is set to be changed\nNote: No changes made, actual changes may\nbe different due to other states."
      {"diff":"--- \n+++ \n@@ -1 +1 @@\n-good\n+bad\n"}
    apply: false "check_cmd execution failed"
      {}
    @/conf 644 "good\n"
    "#);
}

#[test]
fn absent_removes_a_link_and_spares_its_folder() {
    let setup = "mkdir v1; echo app >v1/app; ln -s v1 current";
    assert_snapshot!(plan_and_apply(setup, "file.absent", json!({"name": "@/current"})), @r#"
    plan: null "File @/current is set for removal"
      {"removed":"@/current"}
    apply: true "Removed file @/current"
      {"removed":"@/current"}
    @/v1/
    @/v1/app 644 "app\n"
    "#);
}

#[test]
fn symlink_moves_a_folder_to_its_backup() {
    let state = json!({"name": "@/current", "target": "v2", "backupname": "old"});
    let setup = "mkdir current v2; echo app >current/app";
    assert_snapshot!(plan_and_apply(setup, "file.symlink", state), @r#"
    plan: null "The file or directory @/current is set for removal to make way for a new symlink targeting v2"
      {}
    apply: true "Created new symlink @/current -> v2"
      {"new":"@/current"}
    @/current -> v2
    @/old/
    @/old/app 644 "app\n"
    @/v2/
    "#);
}

#[test]
fn replace_keeps_a_backup() {
    let state = json!({"name": "@/conf", "pattern": "yes", "repl": "no"});
    assert_snapshot!(plan_and_apply("echo root yes >conf", "file.replace", state), @r#"
    plan: null "Changes would have been made"
      {"diff":"--- \n+++ \n@@ -1 +1 @@\n-root yes\n+root no\n"}
    apply: true "Changes were made"
      {"diff":"--- \n+++ \n@@ -1 +1 @@\n-root yes\n+root no\n"}
    @/conf 644 "root no\n"
    @/conf.bak 644 "root yes\n"
    "#);
}

#[test]
fn a_command_runs_only_when_it_is_applied() {
    let state = json!({"name": "umask 077; echo ran >@/mark; echo changed=yes", "stateful": true, "creates": "@/mark"});
    let told = plan_and_apply(":", "cmd.run", state);
    assert!(told.ends_with("@/mark 600 \"ran\\n\"\n"), "{told}");
}
