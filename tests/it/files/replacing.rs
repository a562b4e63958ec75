//! A state takes away only what it names, and only once the replacement is whole.

use super::{Results, converge, debian};

const SURVEY: &str = r"cd /srv && find . -printf '%p %y %m %u %s %l\n' | sort";

#[test]
fn what_would_destroy_its_own_source_is_refused() {
    let (host, site) = debian(
        "
        cd /srv && mkdir -p app/v2 usr/bin data/sub other mounted holder/disk alias
        mount -t tmpfs disk mounted && mount -t tmpfs disk holder/disk && mount --bind data alias
        echo '{{ 1 }}' | tee app/v2/f usr/bin/x data/sub/f other/f mounted/f holder/disk/f holder/f page
        ln -s usr/bin bin && ln -s data to-data && ln -s page to-page",
    );
    let before = host.sh(SURVEY);
    let (target, source, mount) = (
        "link's own target",
        "would remove the source",
        "is mounted at",
    );
    let cases = [
        (
            "file.symlink: [name: /srv/app, target: /srv/app/v2, force: true]",
            target,
        ),
        (
            "file.symlink: [name: /srv/app, target: app/v2, backupname: app.old]",
            target,
        ),
        (
            "file.symlink: [name: /srv/bin/x, target: /srv/usr/bin/x, force: true]",
            target,
        ),
        (
            "file.symlink: [name: /srv/page, target: to-page, atomic: true]",
            target,
        ),
        (
            "file.symlink: [name: /srv/app, target: data/sub, backupname: data, force: true]",
            target,
        ),
        (
            "file.symlink: [name: /srv/app/v2, target: /opt, backupname: /srv/app, force: true]",
            source,
        ),
        (
            "file.symlink: [name: /srv/holder, target: /opt, force: true]",
            mount,
        ),
        (
            "file.directory: [name: /srv/other/f, backupname: /srv/other, force: true]",
            source,
        ),
        (
            "file.rename: [name: /srv/data, source: /srv/to-data, force: true]",
            source,
        ),
        (
            "file.rename: [name: /srv/page, source: /srv/to-page, force: true]",
            source,
        ),
        (
            "file.rename: [name: /srv/alias/sub, source: /srv/data/sub, force: true]",
            source,
        ),
        (
            "file.rename: [name: /srv/data/sub, source: /srv/data, force: true]",
            "into itself",
        ),
        (
            "file.rename: [name: /srv/mounted, source: /srv/other, force: true]",
            mount,
        ),
        (
            "file.rename: [name: /srv/mounted/new, source: /srv/holder]",
            mount,
        ),
        (
            "file.copy: [name: /srv/mounted, source: /srv/other, force: true]",
            mount,
        ),
        (
            "file.copy: [name: /srv/app, source: /srv/app/v2, force: true]",
            source,
        ),
        (
            "file.copy: [name: /srv/app, source: /srv/app/v2/f, force: true]",
            source,
        ),
        ("file.absent: [name: /srv/holder]", mount),
        (
            "file.managed: [name: /srv/page, source: /srv/to-page, template: jinja]",
            "cannot be the same",
        ),
        (
            "module.run: [file.rename: [/srv/to-page, /srv/page]]",
            source,
        ),
        ("module.run: [file.move: [/srv/to-page, /srv/page]]", source),
        (
            "module.run: [file.symlink: [page, /srv/page, force: true]]",
            target,
        ),
        (
            "module.run: [file.copy: [/srv/app/v2, /srv/app, recurse: true, remove_existing: true]]",
            source,
        ),
    ];
    let states = cases.iter().enumerate();
    let sls: String = states
        .map(|(id, (state, _))| format!("s{id}: {{{state}}}\n"))
        .collect();

    let results = Results::of(&site, &sls, &[]);

    for (id, (_, words)) in cases.iter().enumerate() {
        results.failed_with(&format!("s{id}"), words);
    }
    assert_eq!(host.sh(SURVEY), before);
}

#[test]
fn a_full_disk_changes_nothing_and_the_next_run_finishes() {
    let (host, site) = debian(
        "
        mkdir -p /opt/app /srv/old/app && cd /opt && for n in 1 2 3 4 5; do seq 20000 > app/$n; done
        tar -czf app.tgz app && zip -qr app.zip app && cp -r app moving && setfattr -n user.note -v kept moving/1
        mount -t tmpfs -o size=300k disk /srv && mkdir -p /srv/clean/app /srv/over/app /srv/copy
        echo old | tee /srv/clean/app/1 /srv/over/app/1 /srv/copy/1",
    );
    let before = host.sh(SURVEY);
    let sls = "
/srv/marked: {archive.extracted: [source: /opt/app.tgz, if_missing: /srv/marked/app]}
/srv/tool: {archive.extracted: [source: /opt/app.tgz, options: --touch]}
/srv/unzip: {archive.extracted: [source: /opt/app.zip, options: -DD]}
/srv/clean: {archive.extracted: [source: /opt/app.tgz, clean: true]}
/srv/over: {archive.extracted: [source: /opt/app.zip]}
/srv/copy: {file.copy: [source: /opt/app, force: true, unless: test -e /srv/copy/5]}
/srv/moved: {file.rename: [source: /opt/moving]}";

    for state in Results::of(&site, sls, &[]).0.values() {
        assert_eq!(state["result"], false, "{state:#}");
    }
    assert_eq!(host.sh(SURVEY), before);
    host.sh("mount -o remount,size=9m /srv");
    converge(&site, sls);

    host.sh("cd /srv && for copy in */app copy moved; do diff -r /opt/app $copy; done; test ! -e /opt/moving");
    assert_eq!(
        host.sh("getfattr --only-values -n user.note /srv/moved/1"),
        "kept"
    );
}

#[test]
fn a_file_that_fails_to_render_replaces_nothing() {
    let (host, site) = debian("mkdir -p /srv/app/conf && touch /srv/app/conf/part /srv/app/former");
    site.write("salt/app/conf", "{{ nothing.here }}");
    let before = host.sh(SURVEY);

    let sls = "/srv/app: {file.recurse: [source: 'salt://app', template: jinja, clean: true]}";
    Results::of(&site, sls, &[]).failed_with("/srv/app", "nothing");

    assert_eq!(host.sh(SURVEY), before);
}

#[test]
fn clean_keeps_what_any_required_state_writes() {
    let (host, site) = debian(
        "
        mkdir -p /srv/conf /opt/app /home/fred/.ssh && ln -s conf /srv/link && touch /opt/app/run
        tar -C /opt -cf /opt/app.tar app && ssh-keygen -qt ed25519 -N '' -f /opt/key && chown fred /home/fred/.ssh
        echo 'deb file:/opt/known ./' > /etc/apt/sources.list.d/known.list
        touch /srv/conf/stray /etc/apt/sources.list.d/stray.list /home/fred/.ssh/stray",
    );
    let key = host.sh("cut -d' ' -f2 /opt/key.pub");
    let sls = "
settings: {ini.options_present: [name: /srv/link/app.ini, sections: {s: {k: v}}]}
unpacked: {archive.extracted: [name: /srv/conf/plugins, source: /opt/app.tar]}
made: {cmd.run: [name: touch /srv/conf/made, creates: /srv/conf/made]}
new: {pkgrepo.managed: [name: 'deb file:/opt/new ./', file: /etc/apt/sources.list.d/new.list, refresh: false]}
known: {pkgrepo.managed: [name: 'deb file:/opt/known ./', refresh: false]}
key: {ssh_auth.present: [name: KEY, user: fred, enc: ssh-ed25519]}
/srv/conf: {file.directory: [clean: true, require: [settings, unpacked, made]]}
/etc/apt/sources.list.d: {file.directory: [clean: true, require: [new, known]]}
/home/fred/.ssh: {file.directory: [clean: true, require: [key]]}";

    converge(&site, &sls.replace("KEY", key.trim()));

    assert_eq!(
        host.sh(
            "find /srv/conf /etc/apt/sources.list.d /home/fred/.ssh -type f -printf '%P\n' | sort"
        ),
        "app.ini\nauthorized_keys\nknown.list\nmade\nnew.list\nplugins/app/run\n"
    );
}

#[test]
fn owners_and_modes_reach_only_what_is_named() {
    let (host, site) = debian(
        "
        mkdir -p /opt/bin /opt/lib /srv/local/bin /srv/site/keys && touch /opt/bin/tool /opt/lib/part /srv/local/bin/other
        tar -C /opt -cf /opt/tool.tar bin/tool lib/part
        cd /srv/site && touch page tls.key keys/id && chmod 600 page tls.key keys/id",
    );

    converge(
        &site,
        "
/srv/local: {archive.extracted: [source: /opt/tool.tar, user: fred, enforce_toplevel: false]}
/srv/site: {file.directory: [user: fred, file_mode: 644, recurse: [user, mode], exclude_pat: ['*.key', keys]]}",
    );

    assert_eq!(
        host.sh("cd /srv && find */* -printf '%p %u %m\n' | sort"),
        "local/bin root 755\nlocal/bin/other root 644\nlocal/bin/tool fred 644\nlocal/lib fred 755\n\
         local/lib/part fred 644\nsite/keys root 755\nsite/keys/id root 600\nsite/page fred 644\n\
         site/tls.key root 600\n"
    );
}

#[test]
fn a_mode_may_be_symbolic() {
    let (host, site) = debian(
        "cd /srv && mkdir -p tree/sub && touch old tree/plain tree/run && chmod 640 old && chmod -R go= tree && chmod u+x tree/run",
    );

    converge(
        &site,
        "
/srv/old: {file.managed: [mode: g+w]}
/srv/new: {file.managed: [contents: a, mode: +x]}
/srv/copy: {file.copy: [source: /srv/old, mode: o+r]}
/srv/made: {file.directory: [mode: 'g+ws,o=']}
/srv/tree: {file.directory: [mode: go=rX, recurse: [mode]]}",
    );

    assert_eq!(
        host.sh("cd /srv && find * -printf '%p %m\n' | sort"),
        "copy 664\nmade 2770\nnew 755\nold 660\ntree 755\ntree/plain 644\ntree/run 755\ntree/sub 755\n"
    );
}

#[test]
fn a_move_keeps_hard_links_holes_and_pipes_and_leaves_no_source() {
    let (host, site) = super::debian(
        "mkdir -p /srv/disk /srv/app/sub && mount -t tmpfs -o size=1m disk /srv/disk && cd /srv
        echo a > app/one && ln app/one app/sub/two && truncate -s 8M app/image && mkfifo -m 640 app/pipe
        echo b > first && ln first second",
    );

    super::converge(
        &site,
        "/srv/disk/app: {file.rename: [source: /srv/app]}
/srv/second: {file.rename: [source: /srv/first, force: true]}",
    );

    assert_eq!(
        host.sh("cd /srv && ls && cd disk/app && stat -c '%h %s %A' one image pipe"),
        "disk\nsecond\n2 2 -rw-r--r--\n1 8388608 -rw-r--r--\n1 0 prw-r-----\n"
    );
}
