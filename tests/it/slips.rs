//! A slip of the pen is refused before anything runs.

use rsalt_testkit::{Host, Ran, Site, program};
use serde_json::json;

fn run(site: &Site, line: &str) -> Ran {
    Ran::of(site.command().args(shlex::split(line).unwrap()))
}

#[track_caller]
fn refused(site: &Site, line: &str, code: i32, message: &str) {
    let ran = run(site, line);
    let said = format!("{}{}", ran.stdout, ran.stderr);
    assert!(ran.code == code && said.contains(message), "{line}: {ran}");
}

fn site(host: &Host) -> Site {
    let mut site = Site::new(&[]);
    site.add("web1", host, json!({}));
    site
}

/// Its one host cannot be reached, so exit code 20 says that a job was started.
fn idle_site() -> Site {
    let site = Site::new(&[]);
    site.write(
        "roster",
        "web1: {host: 127.0.0.1, port: 1, priv: agent-forwarding}",
    )
    .append("master", "ssh_retries: 0\n");
    site
}

#[test]
fn what_was_meant_as_a_dry_run_changes_nothing() {
    let host = Host::busybox();
    let site = site(&host);
    site.write("salt/top.sls", "base: {'*': [mark]}")
        .write("salt/mark.sls", "/mark: file.managed");
    let low = "state: file, fun: managed, name: /mark";
    for (call, message) in [
        ("cmd.run 'touch /mark' test=True", "cmd.run has no dry run"),
        ("cmd.run 'touch /mark' Test=yes", "cmd.run has no dry run"),
        ("cmd.run 'touch /mark' test=", "found an empty value"),
        ("cmd.run 'touch /mark' tset=True", "Did you mean 'test'?"),
        ("cmd.run 'touch /mark' dry_run=True", "Did you mean 'test'?"),
        ("file.touch /mark test=True", "file.touch has no dry run"),
        ("state.apply mark test=", "found an empty value"),
        ("state.apply mark test=[]", "expected True or False"),
        ("state.apply mark dryrun=True", "Did you mean 'test'?"),
        ("state.apply mod=other", "write: state.apply NAME"),
        ("state.apply sls=other", "write: state.apply NAME"),
        ("state.highstate mods=other", "write: state.apply NAME"),
        ("state.apply exlude=mark", "Did you mean 'exclude'?"),
        ("state.apply mark pilar='{a: 1}'", "Did you mean 'pillar'?"),
        ("state.apply mark salt_env=dev", "Did you mean 'saltenv'?"),
        ("state.apply ''", "The list of SLS names is empty"),
        (
            "state.single file.managed /mark test=",
            "found an empty value",
        ),
        (
            "state.single file.managed /mark tset=True",
            "Did you mean 'test'?",
        ),
        (
            &format!("state.low '{{{low}, test: true}}'"),
            "beside the state's data",
        ),
    ] {
        refused(&site, &format!("web1 {call}"), 20, message);
    }
    run(&site, "web1 state.single file.managed /mark test=True").ok();
    run(&site, "web1 test.arg test=True").ok();
    host.run("test ! -e /mark").ok();

    site.append("master", "test: True\n");
    run(&site, "web1 file.touch /one test=False").ok();
    run(&site, "web1 cmd.run 'touch /two'").ok();
    run(&site, "web1 state.apply").ok();
    host.run("test -e /one -a -e /two -a ! -e /mark").ok();
}

#[test]
fn test_is_refused_with_two_values() {
    let site = idle_site();
    for twice in [
        "test=True test=False",
        "Test=False test=True",
        "test=True test=",
    ] {
        let ran = run(&site, &format!("web1 state.apply {twice}"));
        assert!(ran.code != 0 && ran.stderr.contains("given twice"), "{ran}");
    }
    run(&site, "web1 state.apply test=True test=true").exits(20);
}

#[test]
fn a_python_function_has_a_dry_run_only_if_it_names_test() {
    let host = Host::debian();
    let site = site(&host);
    site.write(
        "salt/_modules/shop.py",
        "def plain():\n    open('/mark', 'a').write('plain ')\n\n\
         def loose(**kwargs):\n    open('/mark', 'a').write('loose ')\n\n\
         def careful(test=False):\n    return test\n",
    );
    refused(
        &site,
        "web1 shop.loose test=True",
        20,
        "shop.loose has no dry run",
    );
    refused(
        &site,
        "web1 shop.loose tets=True",
        20,
        "Did you mean 'test'?",
    );
    let careful = run(&site, "web1 shop.careful test=True --out json").ok();
    assert_eq!(careful.json()["web1"], true);
    run(&site, "web1 shop.plain test=False").ok();
    assert_eq!(host.read("/mark"), "plain ");
}

#[test]
fn a_setting_of_the_wrong_type_or_name_is_an_error() {
    for (file, text, message) in [
        (
            "master.d/a.conf",
            "ssh_failhard: ture",
            "`ssh_failhard` must be True or False",
        ),
        (
            "master.d/a.conf",
            "test: ''",
            "`test` must be True or False",
        ),
        (
            "master.d/a.conf",
            "file_recv: flase",
            "`file_recv` must be True or False",
        ),
        (
            "master.d/a.conf",
            "keep_jobs_seconds: 1d",
            "must be a number",
        ),
        (
            "master.d/a.conf",
            "pillar_source_merging_strategy: recures",
            "must be smart, recurse",
        ),
        (
            "master.d/a.conf",
            "ssh_minion_opts: {test: ture}",
            "are True or False",
        ),
        (
            "master.d/a.conf",
            "ssh_failhrad: True",
            "did you mean `ssh_failhard`?",
        ),
        (
            "master.d/a.conf",
            "SSH_User: ada",
            "did you mean `ssh_user`?",
        ),
        (
            "Saltfile",
            "salt-ssh: {ssh_failhard: ture}",
            "must be True or False",
        ),
        (
            "Saltfile",
            "salt-ssh: {drift: ture}",
            "must be True or False",
        ),
        (
            "Saltfile",
            "salt-shh: {test: True}",
            "did you mean `salt-ssh`?",
        ),
        ("master.d/a.conf", "snapshot_max_size: 1G", "a whole number"),
        ("Saltfile", "salt-ssh: {dryrun: True}", "mean `dry_run`?"),
        ("Saltfile", "salt-ssh: {rollbak: True}", "mean `rollback`?"),
        ("Saltfile", "salt-ssh: {max-failure: 1}", "`max_failures`?"),
        ("master.d/a.conf", "dry_run: True", "did you mean `test`?"),
        ("Saltfile", "salt-ssh: {tset: True}", "did you mean `test`?"),
        (
            "Saltfile",
            "salt-ssh:\ntest: True",
            "`test` belongs to no command",
        ),
        (
            "Saltfile",
            "Salt_SSH: {test: ture}",
            "must be True or False",
        ),
        (
            "roster",
            "web1: {host: 127.0.0.1, port: 1, sudo: ture}",
            "must be True or False",
        ),
        (
            "roster",
            "web1: {host: 127.0.0.1, port: 1, minion_opts: {test: ture}}",
            "are True or False",
        ),
    ] {
        let site = idle_site();
        site.write(file, text);
        refused(&site, "web1 test.ping", 1, message);
        refused(&site, "web1 test.ping", 1, &format!("{file}:"));
    }
    let site = idle_site();
    site.append(
        "master",
        "rest: {driver: env}\nstate_queue: 5\npreview_target: 'False'\n",
    )
    .append("master", "text: on\nmine_functions: []\n")
    .write(
        "Saltfile",
        "salt-ssh2: {test: True}\nsalt-ssh: {}\nsalt-api: {}\n",
    );
    run(&site, "web1 test.ping").exits(20);
}

#[test]
fn a_pillar_whose_folders_are_missing_is_not_empty() {
    let host = Host::busybox();
    let site = site(&host);
    site.pillar("password: kept")
        .write(
            "salt/db.sls",
            "/db: {file.managed: [contents: '{{ pillar.get('password') }}']}",
        )
        .write(
            "master.d/a.conf",
            "pillar_roots: {base: [gone, pillar], dev: [absent]}",
        );
    let absent = site.path("absent").display().to_string();
    refused(&site, "web1 state.apply db", 20, &absent);
    refused(&site, "web1 pillar.items", 20, &absent);
    refused(&site, "-I password:kept --preview-target", 1, &absent);
    refused(
        &site,
        "web1 state.apply db pillarenv=bsae",
        20,
        "no environment `bsae`",
    );
    let check = Ran::of(
        site.command_for(program("rsalt-run"))
            .args(["tree.check", "mods=db"]),
    );
    assert!(
        check.code != 0 && check.to_string().contains(&absent),
        "{check}"
    );
    host.run("test ! -e /db").ok();

    // This state learns only on the host which template it needs.
    site.write("salt/late.j2", "{{ pillar.get('password') }}").write(
        "salt/late.sls",
        "/db: {file.managed: [template: jinja, source: salt://{{ salt.cmd.run('echo late') }}.j2]}",
    );
    let late = run(&site, "web1 state.apply late");
    assert!(
        late.code != 0 && late.to_string().contains(&absent),
        "{late}"
    );
    host.run("test ! -e /db").ok();

    // The controller never sees a template on the host's disk.
    host.run("echo '{{ pillar.get(1) }}' > /own.j2").ok();
    for reader in [
        "file.managed: [template: jinja, source: /own.j2]",
        "file.managed: [contents: \"{{ salt.slsutil.renderer('/own.j2', default_renderer='jinja') }}\"]",
    ] {
        site.write("salt/own.sls", format!("/db: {{{reader}}}"));
        let own = run(&site, "web1 state.apply own");
        let says_why = own.to_string().contains("/own.j2 may read the pillar");
        assert!(own.code != 0 && says_why, "{own}");
    }
    host.run("test ! -e /db").ok();

    site.write("salt/app/defaults.yaml", "word: made").write(
        "salt/plain.sls",
        "/plain: {file.managed: [contents: {{ salt.defaults.get('app:word') }}]}",
    );
    let plain = run(&site, "web1 state.apply plain");
    assert!(plain.code == 0 && plain.stderr.contains(&absent), "{plain}");
    assert_eq!(host.read("/plain"), "made\n");
    run(&site, "web1 test.ping").ok();
    run(&site, "web1 state.apply db pillarenv=base").ok();
    assert_eq!(host.read("/db"), "kept\n");
    site.write(
        "master.d/a.conf",
        "pillar_roots: {__env__: [absent/__env__]}",
    );
    refused(&site, "web1 pillar.items", 20, &absent);
    site.write("master.d/a.conf", "pillar_roots: null");
    run(&site, "web1 test.ping").ok();
}

#[test]
fn a_flag_that_may_be_the_raw_commands_is_refused() {
    let site = idle_site();
    for (line, message) in [
        ("web1 -r apt-get -s purge foo", "-r 'apt-get -s purge foo'"),
        ("web1 -r nginx -t", "-r 'nginx -t'"),
        ("web1 -r df -h", "-r 'df -h'"),
        ("web1 -r df /srv -hT", "-r 'df /srv -hT'"),
        ("web1 -r du -H", "-r 'du -H'"),
        ("web1 -r shutdown -r", "-r 'shutdown -r'"),
        ("web1 -r nginx -V", "-r 'nginx -V'"),
        ("web1 -r tail -c 10 log", "-r 'tail -c 10 log'"),
        ("web1 -r rm -r old", "-r 'rm -r old'"),
        ("-r web1 sed s/a/b/ file -i", "-r 'sed s/a/b/ file -i'"),
        ("web1 -r ls /srv --passwd hunter2", "-r 'ls /srv'"),
        ("web1 -r id --sudo", "--sudo cmd.run 'id'"),
        ("--sudo web1 -r id -- -u", "--sudo cmd.run 'id -u'"),
        ("web1 -r 'rm old' test=True", "no dry run"),
    ] {
        refused(&site, line, 64, message);
    }
    for line in [
        "web1 -r uptime -i",
        "web1 uptime -r",
        "web1 -r 'nginx -t' --static",
        "web1 -t -s -r echo one two",
        "web1 -r -- apt-get -s purge foo",
    ] {
        run(&site, line).exits(20);
    }
    assert!(run(&site, "web1 -r -h").ok().stdout.contains("Usage:"));
    site.write("Saltfile", "salt-ssh: {raw_shell: True}");
    refused(&site, "web1 nginx -t", 64, "-r 'nginx -t'");
}

#[test]
fn ssh_options_are_merged_option_by_option() {
    let site = idle_site();
    site.append(
        "master",
        "ssh_options: ['ProxyCommand sh -c \"echo %h %r %k >seen\"', User=master, HostKeyAlias=master]\n",
    )
    .write("Saltfile", "salt-ssh: {ssh_options: [HostKeyAlias=file, HostName=file]}");
    run(&site, "web1 -r true --ssh-option hostname=flag").exits(20);
    let seen = std::fs::read_to_string(site.path("seen")).unwrap();
    assert_eq!(seen, "flag master file\n");
}

#[test]
fn arguments_that_are_yamls_signs_stay_text() {
    let host = Host::busybox();
    let signs = [
        ">", ">-", ">+", ">2", "|", "|-", "> ", "&1", "&a b", "! x", "!!str", "--- x",
    ];
    let mut line = vec![
        "web1",
        "--out=json",
        "--",
        "test.arg_clean",
        "to=>",
        "n=!!str 1",
    ];
    line.extend(signs);
    let given = &site(&host).rsalt(&line).ok().json()["web1"];
    assert_eq!(given["args"], json!(signs));
    assert_eq!(given["kwargs"], json!({"to": ">", "n": "1"}));
}

#[test]
fn tree_check_warns_of_an_option_with_no_space() {
    let site = idle_site();
    site.write(
        "salt/top.sls",
        "base:\n  'os:Debian':\n    - match:grain\n    - web\n",
    )
    .write(
        "pillar/top.sls",
        "base:\n  'a,b':\n    - match:list\n    - web\n",
    );
    let ran = Ran::of(site.command_for(program("rsalt-run")).arg("tree.check")).ok();
    for said in ["top.sls:3", "`match: grain`", "`match: list`"] {
        assert!(ran.to_string().contains(said), "{said}: {ran}");
    }
}
