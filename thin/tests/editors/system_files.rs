//! The same properties, for the files of SSH keys, mounts and hosts.

use rand::rngs::StdRng;
use serde_json::json;

use crate::properties::{Kind, holds, is_only_line, named, others, perhaps, words};
use crate::saved::{ANY, Saved};
use crate::{Folder, seeds};

const KEYS: &[&str] = &[
    "",
    "# caf\u{e9}",
    "ssh-ed25519 b3RoZXI=  a  b ",
    "no-pty,command=\"a b\"\tssh-rsa bW9yZQ==",
    "#ssh-rsa a2V5",
];

fn own_user() -> String {
    let output = std::process::Command::new("id")
        .arg("-un")
        .output()
        .unwrap();
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
}

#[test]
fn ssh_auth() {
    let user = own_user();
    let generate = |random: &mut StdRng| {
        let choices = [
            "ssh-rsa a2V5 wanted",
            "no-pty ssh-rsa\ta2V5 wanted",
            " ssh-rsa a2V5 wanted once",
        ];
        let lines = [
            perhaps(random, KEYS, &choices),
            perhaps(random, KEYS, &choices[1..]),
        ]
        .concat();
        (
            lines,
            json!({"name": "a2V5", "user": user, "comment": "wanted"}),
        )
    };
    holds(
        Kind::Config,
        "ssh_auth.present",
        generate,
        is_only_line("ssh-rsa a2V5 wanted"),
    );
    holds(Kind::Config, "ssh_auth.absent", generate, |lines| {
        named(lines).is_empty()
    });
}

#[test]
fn ssh_known_hosts() {
    let noise = [
        "",
        "# caf\u{e9}",
        "unwanted\tssh-rsa b3RoZXI= ",
        "@revoked * ssh-rsa bW9yZQ==",
    ];
    let lines = |random: &mut StdRng| {
        perhaps(
            random,
            &noise,
            &["wanted ssh-rsa b2xk", "wanted\tssh-rsa  a2V5"],
        )
    };
    let present =
        json!({"name": "wanted", "key": "a2V5", "enc": "ssh-rsa", "hash_known_hosts": false});
    holds(
        Kind::Config,
        "ssh_known_hosts.present",
        |random| (lines(random), present.clone()),
        |lines| {
            named(lines)
                .into_iter()
                .map(words)
                .eq([["wanted", "ssh", "rsa", "a2V5"]])
        },
    );
    holds(
        Kind::Config,
        "ssh_known_hosts.absent",
        |random| (lines(random), json!({"name": "wanted"})),
        |lines| named(lines).is_empty(),
    );
}

#[test]
fn fstab() {
    let noise = [
        "",
        "# caf\u{e9}",
        "UUID=1  /\text4 defaults 0 1 ",
        "#/dev/b /b xfs rw",
        "/dev/c /c\\040d xfs rw",
    ];
    let lines = |random: &mut StdRng| {
        perhaps(
            random,
            &noise,
            &["/dev/a /wanted xfs rw 0 0", "  /dev/a\t/wanted  xfs ro"],
        )
    };
    let absent = json!({"name": "/dev/a", "fs_file": "/wanted"});
    let present = json!({"name": "/dev/a", "fs_file": "/wanted", "fs_vfstype": "xfs", "fs_mntops": "noatime", "mount": false});
    holds(
        Kind::Config,
        "mount.fstab_present",
        |random| (lines(random), present.clone()),
        |lines| {
            named(lines)
                .into_iter()
                .map(words)
                .eq([["dev", "a", "wanted", "xfs", "noatime", "0", "0"]])
        },
    );
    holds(
        Kind::Config,
        "mount.fstab_absent",
        |random| (lines(random), absent.clone()),
        |lines| named(lines).is_empty(),
    );
}

#[test]
fn hosts() {
    let noise = [
        "",
        "# caf\u{e9}",
        "127.0.0.1\tlocalhost ",
        "  ::1  unwanted # remark",
        "#10.0.0.1 gone",
        "10.0.0.11 more",
    ];
    let choices = [
        "10.0.0.1 wanted",
        "10.0.0.2\twanted # old",
        " 10.0.0.1  wanted",
    ];
    let addresses = |lines: &[String]| -> Vec<String> {
        named(lines)
            .iter()
            .map(|it| it.split_whitespace().next().unwrap().to_owned())
            .collect()
    };
    let folder = Folder::new();
    for (seed, mut random) in seeds().enumerate().take(seeds().count() / 2) {
        let (before, saved) = (
            perhaps(&mut random, &noise, &choices),
            Saved::choose(&mut random, ANY),
        );
        let path = folder.write("hosts", saved.encode(&before));
        let (state, expected): (_, &[&str]) = match seed % 2 {
            0 => (
                (
                    "host.present",
                    json!({"name": "wanted", "ip": "10.0.0.1", "clean": true}),
                ),
                &["10.0.0.1"],
            ),
            _ => (
                (
                    "host.absent",
                    json!({"name": "wanted", "ip": ["10.0.0.1", "10.0.0.2"]}),
                ),
                &[],
            ),
        };
        folder.converge(&[state]);
        let after = saved.decode(&std::fs::read(path).unwrap());
        assert_eq!(addresses(&after), expected, "seed {seed}: {after:#?}");
        assert_eq!(others(&after), others(&before), "seed {seed}");
    }
}
