//! Pillar files that the real `sops` encrypted for an age key.

use std::process::Command;

use rsalt_testkit::{Host, Ran, Site, test_home};
use serde_json::json;

use super::{MASK, assert_not_stored, printed, runner};
use crate::outcome::endings;

pub struct Sops {
    recipient: String,
}

impl Sops {
    /// Gives the site a new key.
    pub fn of(site: &Site) -> Self {
        let keys = Ran::of(&mut Command::new("age-keygen")).ok().stdout;
        let setting = format!("sops_age_key_file: {}\n", site.path("age.txt").display());
        site.write("age.txt", &keys).append("master", &setting);
        let public = keys
            .lines()
            .find_map(|it| it.strip_prefix("# public key: "));
        Self {
            recipient: public.unwrap().to_owned(),
        }
    }

    /// A `PATH` with the `sops` of `scripts/setup`.
    pub fn path() -> String {
        format!(
            "{}/sops/bin:/usr/local/bin:/usr/bin:/bin",
            test_home().display()
        )
    }

    pub fn encrypt(&self, format: &str, plain: &str) -> String {
        let mut command = Command::new("sops");
        command.env("PATH", Self::path());
        command.args([
            "--encrypt",
            "--age",
            &self.recipient,
            "--input-type",
            format,
        ]);
        command.args(["--output-type", format, "/dev/stdin"]);
        Ran::with_input(&mut command, plain.as_bytes()).ok().stdout
    }
}

fn rsalt(site: &Site, args: &[&str]) -> Ran {
    Ran::of(site.command().env("PATH", Sops::path()).args(args))
}

#[test]
fn a_sops_file_is_pillar_and_its_values_are_secret() {
    let host = Host::debian();
    let site = Site::new(&[&host]);
    let sops = Sops::of(&site);
    let plain = "# A comment.\ndb: {word: 'sops-{{one}}', pin: 90210, tls: true, all: [sops-two]}\n\
                 site_unencrypted: left-open\n";
    site.write("pillar/top.sls", "base: {'*': [a, b, c]}")
        .write("pillar/a.sls", sops.encrypt("yaml", plain))
        .write(
            "pillar/b.sls",
            sops.encrypt("json", r#"{"b": "sops-three"}"#),
        )
        .write("pillar/c.yaml", sops.encrypt("yaml", "c: sops-four"))
        .write(
            "pillar/c.sls",
            "{% import_yaml 'c.yaml' as it %}url: at {{ it.c }}!",
        );
    let pillar = |[one, two, three, four]: [&str; 4], pin| {
        json!({
            "db": {"word": one, "pin": pin, "tls": true, "all": [two]},
            "site_unencrypted": "left-open", "b": three, "url": format!("at {four}!"),
        })
    };
    let ran = rsalt(&site, &["--jid=1", "*", "pillar.items", "--out=events"]);
    let values = ["sops-{{one}}", "sops-two", "sops-three", "sops-four"];
    assert_eq!(
        endings(&ran.stdout)["web1"].ok(),
        &pillar(values, json!(90210))
    );
    let stored = runner(&site, &["jobs.lookup_jid", "1", "--out=json"]).ok();
    assert_eq!(stored.json()["web1"], pillar([MASK; 4], json!(MASK)));
    assert_not_stored(&site, "sops-t");
}

#[test]
fn a_sops_file_that_does_not_open_stops_the_run_and_says_why() {
    let host = Host::debian();
    let site = Site::new(&[&host]);
    let sealed = Sops::of(&site).encrypt("yaml", "a: b\nc_unencrypted: d");
    site.pillar(&sealed.replace("c_unencrypted: d", "c_unencrypted: e"));
    let says = |ran: Ran, cause: &str| {
        let text = printed(&ran);
        assert!(
            ran.code != 0 && text.contains("pillar://data.sls") && text.contains(cause),
            "{ran}"
        );
    };
    says(rsalt(&site, &["*", "pillar.items"]), "MAC mismatch");
    site.pillar(&sealed).write("age.txt", "");
    says(
        rsalt(&site, &["*", "pillar.items"]),
        "Failed to get the data key",
    );
    let without_sops = Ran::of(
        site.command()
            .env("PATH", "/none")
            .args(["*", "pillar.items"]),
    );
    says(without_sops, "cannot run sops");
}
