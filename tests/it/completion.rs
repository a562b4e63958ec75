//! Tab completion, from the programs and in real shells.

use std::process::Command;

use rsalt_testkit::{Host, Ran, Site, program};
use serde_json::json;

/// With the programs on the `PATH`, and the site as home and as config folder.
fn shell(site: &Site, name: &str) -> Command {
    let programs = program("rsalt-ssh").with_file_name("");
    let mut command = Command::new(name);
    command
        .env_clear()
        .env("PATH", format!("{}:/usr/bin:/bin", programs.display()))
        .env("HOME", site.folder())
        .env("TERM", "xterm")
        .env("SALT_CONFIG_DIR", site.folder())
        .current_dir(site.folder());
    command
}

/// The words for the end of the line, with spaces between.
pub fn offered(site: &Site, line: &str) -> String {
    let mut words = line.split(' ');
    let mut command = shell(site, words.next().unwrap());
    let ran = Ran::of(command.args(["__complete", "zsh"]).args(words)).ok();
    assert_eq!(ran.stderr, "");
    let lines = ran.stdout.lines().filter(|line| *line != "words");
    Vec::from_iter(lines.filter_map(|line| line.split('\t').next())).join(" ")
}

fn site(host: &Host) -> Site {
    let mut site = Site::new(&[]);
    site.add("web1", host, json!({"groups": ["front"]}));
    site.add("web2", host, json!({}));
    site.add(
        "db1",
        host,
        json!({"passwd": "{{ salt['cmd.run']('touch ran') }}"}),
    );
    site.add("w$(id)", host, json!({}));
    site.append("master", "nodegroups: {fleet: 'web*'}\n");
    for name in ["top.sls", "app/init.sls", "app/conf.sls", "app/map.jinja"] {
        site.write(&format!("salt/{name}"), "");
    }
    site.write("salt/_modules/shop.py", "def restock():\n    pass\n");
    site.write("other/roster", "mail1: 127.0.0.1");
    site
}

#[test]
fn each_kind_of_word_is_offered_with_no_login() {
    let host = Host::busybox();
    let site = site(&host);
    for (line, expected) in [
        ("rsalt-ssh ", "web1 web2 db1"),
        ("rsalt-ssh --sudo --user w w", "web1 web2"),
        ("rsalt-ssh -c $HOME/other ", "mail1"),
        ("rsalt-ssh --roster-file=nowhere ", ""),
        ("rsalt-ssh -L db1,w", "db1,web1 db1,web2"),
        ("rsalt-ssh -vN ", "fleet front"),
        ("rsalt-ssh -C N@fr", "N@front"),
        ("rsalt-ssh web1 sho", "shop."),
        ("rsalt-ssh web1 shop.", "shop.restock"),
        ("rsalt-ssh web1 state.app", "state.apply"),
        ("rsalt-ssh web1 -r sta", ""),
        ("rsalt-ssh web1 state.apply ", "app app.conf"),
        (
            "rsalt-ssh web1 state.sls mods=app,app.",
            "mods=app,app.conf",
        ),
        ("rsalt-ssh web1 state.apply app te", "test="),
        ("rsalt-ssh web1 state.apply saltenv=", "saltenv=base"),
        ("rsalt-ssh --preview", "--preview-target"),
        ("rsalt-ssh --out gr", "grouped"),
        ("rsalt-ssh --out=ya", "--out=yaml"),
        ("rsalt-ssh --outcomes failed,no-", "failed,no-return"),
        ("rsalt-ssh -c ", "folders"),
        ("rsalt-run tree.ch", "tree.check"),
        ("rsalt-run tree.check web1 app.", "app.conf"),
        ("rsalt-cp -C d", "db1"),
        ("rsalt-cp db1 ", "files"),
        ("rsalt-api --max-p", "--max-procs"),
    ] {
        assert_eq!(offered(&site, line), expected, "{line}");
    }
    assert_eq!(host.connections(), 0);
    let quoted = [
        "__complete",
        "bash",
        "rsalt-ssh -C 'db1 or N@fr",
        "db1 or N@fr",
    ];
    let ran = Ran::of(shell(&site, "rsalt-ssh").args(quoted)).ok();
    assert_eq!(ran.stdout.trim(), "words\ndb1 or N@front");
    assert!(!site.path("ran").exists());

    for jid in ["one", "two"] {
        site.rsalt(&["web1", "-r", "true", "--jid", jid]).ok();
    }
    for line in [
        "rsalt-ssh --undo ",
        "rsalt-run jobs.report ",
        "rsalt-ssh web1 saltutil.kill_job ",
    ] {
        assert_eq!(offered(&site, line), "last two one", "{line}");
    }
}

#[test]
fn tab_works_in_bash_zsh_and_fish() {
    let host = Host::busybox();
    let site = site(&host);
    // In each, the command only prints its words, and its completion is the real program's.
    site.write("bin/rsalt-ssh", format!(
        "#!/bin/sh\ncase $1 in __complete | --completions) exec {} \"$@\";; esac\necho \"got <$*>\"\n",
        program("rsalt-ssh").display()
    ));
    let start = "chmod +x bin/*; PATH=$HOME/bin:$PATH";
    site.write(
        ".bashrc",
        "PS1='ready> '; source <(rsalt-ssh --completions bash)",
    )
    .write(
        ".zshrc",
        "PS1='ready> '; autoload compinit; compinit -uD; source <(rsalt-ssh --completions zsh)",
    )
    .write(".local/share/fish/generated_completions/.keep", "")
    .write(
        ".config/fish/config.fish",
        "function fish_prompt; echo 'ready> '; end; rsalt-ssh --completions fish | source",
    );
    let keys =
        "rsalt-ssh --out=ya\t-L db1,web2\tstate\tapp\tapp.c\tsaltenv=b\t--saltfile mas\t\rexit\r";
    for name in ["bash", "zsh", "fish"] {
        let mut command = shell(&site, "timeout");
        command.args([
            "60",
            "script",
            "-qec",
            &format!("{start}; exec {name} -i"),
            "/dev/null",
        ]);
        let mut typed = Some(keys.to_owned());
        let ran = Ran::typing(&mut command, "ready> ", || typed.take().unwrap_or_default());
        let expected =
            "got <--out=yaml -L db1,web2 state.apply app.conf saltenv=base --saltfile master>";
        assert!(ran.stdout.contains(expected), "{name}: {ran}");
    }
}
