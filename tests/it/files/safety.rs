use super::{Results, converge, debian};

/// Each gives `/srv/disk/NAME` over a megabyte of new content.
const WRITERS: [(&str, &str); 4] = [
    ("managed", "file.managed: [source: /opt/big]"),
    ("copied", "file.copy: [source: /opt/big, force: true]"),
    (
        "appended",
        "file.append: [source: /opt/big, template: null, show_changes: false]",
    ),
    (
        "replaced",
        "file.replace: [pattern: o, repl: \"{{ 'x' * 1500000 }}\", backup: false, show_changes: false]",
    ),
];
const SETUP: &str = "
    seq 250000 > /opt/big
    mkdir /srv/disk && mount -t tmpfs -o size=${SIZE} disk /srv/disk && cd /srv/disk
    echo old | tee appended copied managed replaced";
const ALL_OLD: &str = "./appended:old\n./copied:old\n./managed:old\n./replaced:old\n";
const SURVEY: &str = "cd /srv/disk && find . -type f | sort | xargs grep -m 2 ''";

#[test]
fn a_full_disk_leaves_the_old_file() {
    let (host, site) = debian(&format!("SIZE=256k{SETUP}"));
    let sls = WRITERS
        .map(|(name, state)| format!("/srv/disk/{name}: {{{state}}}\n"))
        .concat();

    let results = Results::of(&site, &sls, &[]);

    for (name, _) in WRITERS {
        results.failed_with(&format!("/srv/disk/{name}"), "No space left on device");
    }
    assert_eq!(host.sh(SURVEY), ALL_OLD);
}

#[test]
fn a_kill_in_the_middle_of_a_write_leaves_the_old_file_and_no_other() {
    let (host, site) = debian(&format!("SIZE=16m{SETUP}"));
    site.rsalt(&["*", "test.ping"]).ok();

    for (name, state) in WRITERS {
        host.write("/opt/case.sls", format!("/srv/disk/{name}: {{{state}}}"));
        // The kernel ends a process at the very write that passes its limit of file size.
        let signal = host.sh("
            ulimit -c 0 && ulimit -f 1000
            $(find /tmp/.salt -name salt-call) --local --file-root /opt state.apply case || kill -l $?");
        assert_eq!(signal, "XFSZ\n", "{name}");
    }

    assert_eq!(host.sh(SURVEY), ALL_OLD);
}

#[test]
fn a_large_file_streams_in_constant_memory() {
    let (host, site) = debian("echo old > /srv/image");
    site.write("salt/image", "");
    let image = std::fs::File::options()
        .write(true)
        .open(site.path("salt/image"));
    image.unwrap().set_len(128 << 20).unwrap();
    let sls = "
/srv/image: {file.managed: [source: 'salt://image']}
again: {file.managed: [name: /srv/image, source: 'salt://image']}
peak: {cmd.run: [name: 'grep VmHWM /proc/$PPID/status | tr -dc 0-9; grep -q salt-call /proc/$PPID/cmdline']}";

    let results = Results::of(&site, sls, &[]).all_succeeded();

    assert_eq!(results.changed(), ["/srv/image", "peak"]);
    assert_eq!(host.sh("stat -c %s /srv/image"), format!("{}\n", 128 << 20));
    let kilobytes: u32 = results.0["peak"]["changes"]["stdout"]
        .as_str()
        .unwrap()
        .parse()
        .unwrap();
    assert!(kilobytes < 64 << 10, "salt-call grew to {kilobytes} kB");
}

#[test]
fn a_new_content_keeps_what_else_the_file_had() {
    let (host, site) = debian(
        r"
        cd /srv && echo old | tee acl mounted real
        chown deploy:users acl && setfacl -m u:fred:r acl && setfattr -n user.note -v kept acl
        mount --bind real mounted
        echo a=1 | tee bound edited && mount --bind bound edited
        printf '\377\376a\0=\0001\0\r\0\n\0' > wide && printf '\357\273\277[s]\r\na=caf\351\r\n' > dos",
    );
    let describe = "cd /srv && getfacl acl && getfattr -d acl";
    let before = host.sh(describe);

    converge(
        &site,
        "
/srv/acl: {file.managed: [contents: new]}
/srv/mounted: {file.managed: [contents: x]}
/srv/edited: {file.keyvalue: [key: a, value: 2]}
/srv/wide: {file.keyvalue: [key: a, value: 2]}
/srv/dos: {ini.options_present: [sections: {s: {b: 1}}]}",
    );

    assert_eq!(host.sh(describe), before);
    assert_eq!(host.sh("cd /srv && cat acl real bound"), "new\nx\na=2\n");
    let bytes = |path| std::fs::read(host.path(path)).unwrap();
    assert_eq!(bytes("/srv/wide"), b"\xff\xfea\0=\x002\0\r\0\n\0");
    assert_eq!(
        bytes("/srv/dos"),
        b"\xef\xbb\xbf[s]\r\na=caf\xe9\r\nb = 1\r\n"
    );
}

#[test]
fn managed_sets_an_encoding_and_attributes() {
    let (host, site) = debian("mount -t tmpfs disk /srv");

    converge(
        &site,
        "/srv/file: {file.managed: [contents: café€, encoding: latin-1, encoding_errors: replace, attrs: d]}",
    );

    assert_eq!(
        std::fs::read(host.path("/srv/file")).unwrap(),
        b"caf\xe9?\n"
    );
    assert_eq!(host.sh("lsattr /srv/file | tr -d -"), "d /srv/file\n");
}

#[test]
fn the_draft_for_check_cmd_is_private_and_removed() {
    let (host, site) = debian("mkdir /srv/drafts");
    let sls = r#"
/srv/secret:
  file.managed:
    - contents: secret
    - mode: 644
    - tmp_dir: /srv/drafts
    - check_cmd: sh -c 'stat -c %a "$0" > /srv/seen'"#;

    converge(&site, sls);

    assert_eq!(host.sh("cat /srv/seen; ls -A /srv/drafts"), "600\n");
}

#[test]
fn check_cmd_finds_salt_call_and_other_commands_do_not() {
    let (host, site) = debian("echo old >/srv/conf");
    let sls = "
/srv/conf:
  file.managed:
    - contents: new
    - unless: command -v salt-call
    - check_cmd: salt-call --local file.copy /srv/conf /srv/conf.bak remove_existing=true";
    converge(&site, sls);
    assert_eq!(host.sh("cat /srv/conf.bak /srv/conf"), "old\nnew\n");
}

#[test]
fn removals_spare_what_was_not_asked_for() {
    let (host, site) = debian("
        cd /srv && mkdir -p v1 cleaned/sub tidied/sub && ln -s v1 current && ln -s /srv/v1 cleaned/link
        touch v1/app cleaned/sub/keep.log cleaned/sub/stray tidied/sub/new
        touch -d '9 days ago' tidied/sub/old tidied/sub");

    converge(
        &site,
        "
/srv/current/: file.absent
/srv/cleaned: {file.directory: [clean: true, exclude_pat: '*.log']}
/srv/tidied: {file.tidied: [age: 7, rmdirs: true, time_comparison: mtime]}",
    );
    let refused = Results::of(&site, "/srv/..: file.absent", &["test=True"]);

    assert_eq!(
        host.sh("cd /srv && find . ! -type d | sort"),
        "./cleaned/sub/keep.log\n./tidied/sub/new\n./v1/app\n"
    );
    refused.failed_with("/srv/..", "Refusing to make \"/\" absent");
}
