use super::{Results, converge, debian};

const ESCAPES: &str = r#"
mkdir -p /srv/outside /srv/planted && echo safe > /srv/outside/file && ln -s ../outside /srv/planted/app
cd /opt && python3 - <<'END'
import tarfile, zipfile
def tar(name, *members):
    with tarfile.open(name, "w") as archive:
        for path, kind, target in members:
            member = tarfile.TarInfo(path)
            member.type, member.linkname = kind, target
            archive.addfile(member)
FILE, LINK, HARD = tarfile.REGTYPE, tarfile.SYMTYPE, tarfile.LNKTYPE
tar("parent.tar", ("app/ok", FILE, ""), ("app/../../outside/file", FILE, ""))
tar("through.tar", ("app/door", LINK, "/srv/outside"), ("app/door/file", FILE, ""))
tar("hard.tar", ("app/twin", HARD, "../outside/file"))
tar("planted.tar", ("app/file", FILE, ""), ("app/new", FILE, ""))
tar("over.tar", ("app/door", LINK, "/srv/outside/file"), ("app/door", FILE, ""), ("/app/rooted", FILE, ""))
with zipfile.ZipFile("parent.zip", "w") as archive:
    archive.writestr("../outside/file", "")
END
mkdir app && seq 99999 > app/numbers && tar -cz app | head -c 9999 > cut.tgz
"#;

#[test]
fn no_member_escapes_the_target() {
    let (host, site) = debian(ESCAPES);
    let state = |file: &str| {
        format!(
            "{file}: {{archive.extracted: [name: /srv/{}, source: /opt/{file}]}}\n",
            file.split('.').next().unwrap()
        )
    };
    let refused = [
        ("parent.tar", "would leave the target"),
        ("parent.zip", "would leave the target"),
        ("hard.tar", "would leave the target"),
        ("through.tar", "through the link"),
        ("planted.tar", "through a link"),
        ("cut.tgz", "Failed to read"),
    ];

    let results = Results::of(
        &site,
        &(refused.map(|(file, _)| state(file)).concat() + &state("over.tar")),
        &[],
    );

    for (file, words) in refused {
        results.failed_with(file, words);
    }
    assert_eq!(
        host.sh("cd /srv && find . -type f | sort"),
        "./outside/file\n./over/app/door\n./over/app/rooted\n"
    );
    assert_eq!(host.read("/srv/outside/file"), "safe\n");
}

#[test]
fn a_new_hash_unpacks_again() {
    let pack = |version| {
        format!(
            "cd /opt && mkdir -p app && echo {version} > app/version && tar -caf app.tar.zst app && sha1sum app.tar.zst > SUMS"
        )
    };
    let (host, site) = debian(&pack(1));
    let sls = "/srv: {archive.extracted: [source: /opt/app.tar.zst, source_hash: /opt/SUMS, source_hash_update: true]}";
    converge(&site, sls);
    host.sh(&pack(2));

    let results = converge(&site, sls);

    assert_eq!(
        results.0["/srv"]["comment"],
        "/opt/app.tar.zst extracted to /srv/, due to source_hash update"
    );
    assert_eq!(host.read("/srv/app/version"), "2\n");
}

#[test]
fn a_zip_archive_may_have_a_password() {
    let (host, site) =
        debian("cd /opt && mkdir app && echo text > app/file && zip -r -P word app.zip app");
    let sls = |more| format!("/srv: {{archive.extracted: [source: /opt/app.zip, {more}]}}");

    Results::of(&site, &sls(""), &[]).failed_with("/srv", "password-protected");
    converge(&site, &sls("password: word"));

    assert_eq!(host.read("/srv/app/file"), "text\n");
}
