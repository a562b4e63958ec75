//! State trees and pillar that are kept in git.

use std::process::Command;

use rsalt_testkit::{Host, Ran, Site};
use serde_json::json;

use crate::outcome::run;

fn commit(site: &Site, script: &str) {
    let script = format!(
        "mkdir -p repo && cd repo && git init -q -b master 2>/dev/null\n{script}\ngit add -A\n\
         git -c user.name=test -c user.email=test@example.com commit -qm change"
    );
    let mut shell = Command::new("sh");
    shell.args(["-ec", &script]).env("HOME", site.folder());
    Ran::of(shell.current_dir(site.folder())).ok();
}

#[test]
fn each_job_reads_the_newest_commits_and_never_a_stale_copy_unasked() {
    let host = Host::busybox();
    let site = Site::new(&[&host]);
    let url = format!("file://{}", site.path("repo").display());
    site.write(
        "repo/states/app.sls",
        "/tmp/said: {file.managed: [source: salt://text, template: jinja]}",
    )
    .write("repo/states/text", "first {{ pillar.word }}\n")
    .write("repo/data/top.sls", "base: {'*': [words]}")
    .write("repo/data/words.sls", "word: red")
    .append(
        "master",
        &format!(
            "fileserver_backend: [roots, gitfs]\ngitfs_remotes: ['{url}': [root: states]]\n\
                 ext_pillar: [git: ['master {url}': [root: data]]]\n"
        ),
    );
    let apply = |args: &[&str]| {
        run(&site, &[&["*", "state.apply", "app"], args].concat()).ok();
        host.read("/tmp/said")
    };
    commit(&site, "");
    assert_eq!(apply(&[]), "first red\n");
    commit(&site, "echo 'word: blue' >data/words.sls");
    commit(
        &site,
        "git checkout -qb next; sed -i s/first/next/ states/text",
    );
    assert_eq!(apply(&[]), "first blue\n");
    assert_eq!(apply(&["saltenv=next"]), "next blue\n");

    std::fs::remove_dir_all(site.path("repo")).unwrap();
    let failed = site.rsalt(&["*", "state.apply", "app"]);
    assert!(
        failed.code != 0 && failed.stderr.contains("git_allow_stale"),
        "{failed}"
    );
    site.append("master", "git_allow_stale: True\n");
    assert_eq!(
        run(&site, &["*", "pillar.items"]).ok(),
        &json!({"word": "blue"})
    );
}
