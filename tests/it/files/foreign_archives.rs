//! Archives as other programs really write them.

use rsalt_testkit::{Host, Kind, Site};
use serde_json::json;

use super::{Results, converge, debian};

const TARS: &str = r#"
export LC_ALL=C.UTF-8
mount -t tmpfs disk /opt && mkdir -p /opt/app /opt/packed && cd /opt
for n in $(seq 40); do echo data $n | dd of=app/image bs=64k seek=$((n * 2)) conv=notrunc status=none; done
truncate -s 6M app/image && truncate -s 1M app/hollow
long=$(printf 'long%.0s' $(seq 40)) && odd=$(printf 'caf\303\251\nline')
echo a > "app/$odd" && echo b > app/$long && ln -s "$odd" app/odd-link && ln -s $long app/long-link
for flag in gzip bzip2 xz zstd; do bsdtar --$flag -cf - app | cat > packed/bsd-$flag; done
for version in 0.0 0.1 1.0; do tar --format=pax -S --sparse-version=$version -cf packed/pax-$version app; done
tar --format=gnu -V label -S -cf packed/gnu app
{ head -c 9000 packed/gnu | gzip; tail -c +9001 packed/gnu | gzip; } > packed/two-streams
head -c 100000 packed/pax-1.0 > cut.tar
"#;

#[test]
fn sparse_files_long_names_and_padding() {
    let host = Host::builder(Kind::Debian)
        .layer("file-tools")
        .setup(TARS)
        .start();
    let site = Site::new(&[&host]);
    let names = host.sh("ls /opt/packed");
    let state = |name| {
        format!(
            "/srv/{name}: {{archive.extracted: [source: /opt/packed/{name}, archive_format: tar]}}\n"
        )
    };

    converge(&site, &names.lines().map(state).collect::<String>());

    for name in names.lines() {
        host.sh(&format!(
            "diff -r --no-dereference /opt/app /srv/{name}/app >&2"
        ));
        host.sh(&format!("test $(du -sk /srv/{name} | cut -f1) -lt 1000"));
    }
    Results::of(
        &site,
        "/srv/cut: {archive.extracted: [source: /opt/cut.tar]}",
        &[],
    )
    .failed_with("/srv/cut", "cut short");
}

#[test]
fn a_zip_from_windows_has_the_stored_mode_or_the_umask() {
    let (host, site) = debian(
        r#"
python3 - <<'END'
import zipfile
with zipfile.ZipFile("/opt/app.zip", "w") as archive:
    for name, attributes in [
        ("app/", 0x10), ("app/plain", 0x20), ("app/key", 0o100600 << 16 | 0x20),
        ("app/open", 0o100666 << 16), ("app\\sub\\part", 0x20),
    ]:
        member = zipfile.ZipInfo(name)
        member.create_system, member.external_attr = 0, attributes
        archive.writestr(member, "")
END"#,
    );

    converge(&site, "/srv: {archive.extracted: [source: /opt/app.zip]}");

    assert_eq!(
        host.sh("cd /srv && find app -printf '%p %m\n' | sort"),
        "app 755\napp/key 600\napp/open 644\napp/plain 644\napp/sub 755\napp/sub/part 644\n"
    );
}

#[test]
fn a_user_unpacks_read_only_folders_below_one_that_is_not_theirs() {
    let host = Host::debian();
    host.sh("
        mkdir -p /opt/app/closed /srv/own/app /srv/tool/app && echo new | tee /opt/app/closed/f /opt/app/conf
        chmod 555 /opt/app/closed && tar -C /opt -cf /opt/app.tar app
        echo old > /srv/tool/app/conf && chown -R deploy /srv/*/app");
    let mut site = Site::new(&[]);
    site.add("web1", &host, json!({"user": "deploy"}));

    converge(
        &site,
        "
/srv/own: {archive.extracted: [source: /opt/app.tar]}
/srv/tool: {archive.extracted: [source: /opt/app.tar, options: --skip-old-files]}",
    );

    assert_eq!(
        host.sh("cd /srv && cat */app/conf */app/closed/f && stat -c %a */app/closed && find . -name '.rsalt*'"),
        "new\nold\nnew\nnew\n555\n555\n"
    );
}

#[test]
fn a_folder_with_a_size_an_early_time_and_damaged_archives() {
    let (host, site) = debian(
        r#"cd /opt && python3 - <<'END'
import io, tarfile
for name, form in {"gnu": tarfile.GNU_FORMAT, "pax": tarfile.PAX_FORMAT}.items():
    with tarfile.open(f"{name}.tar", "w", format=form) as archive:
        folder, file = tarfile.TarInfo("app"), tarfile.TarInfo("app/file")
        folder.type, folder.size, file.size, file.mtime = tarfile.DIRTYPE, 4096, 2, -86400
        archive.addfile(folder)
        archive.addfile(file, io.BytesIO(b"a\n"))
END
cp gnu.tar wiped.tar && dd if=/dev/zero of=wiped.tar seek=1 count=1 conv=notrunc status=none
mkdir big && seq 5000 > big/file && tar -cM -L 20 -f first.tar -f later.tar big </dev/null"#,
    );
    let state = |name| {
        format!("{name}: {{archive.extracted: [name: /srv/{name}, source: /opt/{name}.tar]}}\n")
    };

    converge(&site, &["gnu", "pax"].map(state).concat());
    let refused = Results::of(&site, &["wiped", "later"].map(state).concat(), &[]);

    refused.failed_with("wiped", "only zeros");
    refused.failed_with("later", "several volumes");
    assert_eq!(
        host.sh("stat -c '%s %Y' /srv/*/app/file"),
        "2 -86400\n2 -86400\n"
    );
}

#[test]
fn the_hosts_tar_leaves_members_out_for_good_and_they_inherit_from_their_folder() {
    let (host, site) = debian(
        "mount -t tmpfs disk /srv && mkdir -p /opt/app/shared/sub /srv/app/shared && cd /opt
        touch app/conf app/notes app/shared/file app/shared/sub/file && tar -cf app.tar app
        setfacl -dm u:fred:r /srv/app/shared",
    );
    let sls = |name| {
        format!("/srv: {{archive.extracted: [source: /opt/app.tar, options: --exclude={name}]}}")
    };

    converge(&site, &sls("notes"));
    assert_eq!(
        host.sh("cd /srv/app && ls && getfacl conf shared/file shared/sub/file | grep -c fred"),
        "conf\nshared\n2\n"
    );

    host.sh("rm /srv/app/conf");
    assert_eq!(converge(&site, &sls("notes")).changed(), ["/srv"]);
    converge(&site, &sls("other"));
    assert_eq!(host.sh("ls /srv/app"), "conf\nnotes\nshared\n");
}
