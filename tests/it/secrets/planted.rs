//! Marked secrets are planted in random trees, arguments and failures. No mark may turn up in any
//! output, file or process list of the controller or of a second host.
//!
//! `RSALT_SECRET_SEED` is the first seed, and `RSALT_SECRET_RUNS` their number.

use std::fs;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rsalt_testkit::{Host, PASSWORD, Site};
use serde_json::{Map, Value, json};

use super::sops::Sops;
use super::{GATE, Gpg, MASK, all_text, printed, runner};

const FORMATS: [&str; 8] = [
    "highstate",
    "nested",
    "json",
    "yaml",
    "raw",
    "txt",
    "grouped",
    "events",
];
/// What stands in a secret beside its marks, so that each way of escaping has work to do.
const FILLERS: [&str; 9] = ["", " ", "\"", "'", "\\", "/+&", "é", ": #", "\n"];
/// `S` is a secret, and `N` a number of the state's own.
const STATES: [&str; 9] = [
    "/srv/N: {file.managed: [contents: {{ ('port = ' ~ pillar.round ~ '\\nvalue = ' ~ S) | json }}]}",
    "N: {cmd.run: [name: 'echo \"$V\"; echo \"$V\" >&2; false', env: {V: {{ S | json }} }]}",
    "N: {cmd.run: [name: 'printf \"ada:$V\" | base64', env: {V: {{ S | json }} }]}",
    "{{ ('N ' ~ S) | json }}: test.succeed_with_changes",
    "N: {test.configurable_test_state: [comment: {{ S | json | json }}, result: False]}",
    "N: {test.show_notification: [text: {{ S | urlencode | json }}]}",
    "N: {module.run: [name: test.echo, text: {{ S | base64_encode | json }}]}",
    "N: {file.exists: [name: {{ ('/none/' ~ S) | json }}]}",
    "N: {test.show_notification: [text: {{ [S] | string | json }}]}",
];
const FAULTS: [&str; 3] = [
    "a: {test.nop: [name: {{ {'a': 1}[S] }}]}",
    "a: {test.nop: [require: [pkg: {{ S | json }}]]}",
    "{{ raise(S) }}",
];

struct Planter {
    random: StdRng,
    marks: Vec<String>,
}

impl Planter {
    fn mark(&mut self) -> String {
        self.marks
            .push(format!("Zq{:012x}", self.random.random::<u64>() >> 16));
        self.marks.last().unwrap().clone()
    }

    fn secret(&mut self) -> String {
        let filler = FILLERS.choose(&mut self.random).unwrap();
        format!("{}{filler}{}", self.mark(), self.mark())
    }

    /// Gives web1 a new secret from each source. Returns the `pillar=` argument.
    fn plant_pillar(&mut self, site: &Site, (gpg, sops): (&Gpg, &Sops), round: u8) -> String {
        let by_key = json!({"db_password": self.secret(), "named": self.secret(), "round": round});
        site.write("pillar/by_key.sls", format!("#!yaml\n{by_key}"))
            .write(
                "pillar/gpg.sls",
                format!("#!yaml|gpg\ngpg: {}", gpg.scalar(&self.secret())),
            )
            .write(
                "pillar/sops.sls",
                sops.encrypt("yaml", &json!({"sealed": self.secret()}).to_string()),
            )
            .write(
                "pillar/sdb.sls",
                "sdb: {{ salt['sdb.get']('sdb://own/PLANTED') | json }}",
            );
        format!("pillar={}", json!({"token": self.secret()}))
    }

    fn fill(&mut self, template: &str, number: usize) -> String {
        let keys = ["db_password", "named", "gpg", "sealed", "sdb", "token"];
        let secret = format!("pillar.{}", keys.choose(&mut self.random).unwrap());
        let state = template.replace('N', &format!("s{number}"));
        state.replace('S', &secret) + "\n"
    }

    #[track_caller]
    fn assert_clean(&self, seed: u64, place: &str, text: &str) {
        assert!(
            !text.is_empty(),
            "seed {seed}: nothing was read from {place}"
        );
        let unwrapped = text.replace("\\n", "").replace(char::is_whitespace, "");
        for mark in &self.marks {
            let in_base64 = (0..3).map(|skipped| STANDARD.encode(&mark[skipped..skipped + 12]));
            for form in in_base64.chain([mark.clone()]) {
                if let Some(at) = unwrapped.find(&form) {
                    let around = &unwrapped.as_bytes()[at.saturating_sub(200)..];
                    let around = String::from_utf8_lossy(&around[..around.len().min(300)]);
                    panic!("seed {seed}: {mark} is in {place} as {form}: {around}");
                }
            }
        }
    }
}

/// The command lines of this machine's processes, those on the hosts included, but for the
/// operator's own.
fn process_list(operator: u32) -> String {
    let processes = fs::read_dir("/proc").unwrap().flatten();
    let others = processes.filter(|it| it.file_name() != operator.to_string().as_str());
    let lines = others.filter_map(|it| fs::read(it.path().join("cmdline")).ok());
    lines
        .map(|it| String::from_utf8_lossy(&it).into_owned())
        .collect()
}

fn play(seed: u64) {
    let mut planter = Planter {
        random: StdRng::seed_from_u64(seed),
        marks: Vec::new(),
    };
    let (web, other) = (Host::debian(), Host::debian());
    let mut site = Site::new(&[]);
    let login = json!({"user": "fred", "passwd": PASSWORD, "priv": null, "sudo": true});
    site.add("web1", &web, login)
        .add("other", &other, json!({}));
    site.append("master", "own: {driver: env}\nmask_pillar: [named]\n")
        .write("pillar/top.sls", "base: {web1: [by_key, gpg, sops, sdb]}")
        .write("salt/top.sls", "base: {web1: [a], other: [b]}")
        .write("salt/b.sls", "b: {cmd.run: [name: env]}");
    let (gpg, sops) = (Gpg::of(&site), Sops::of(&site));
    let mut states = format!("gate: {{cmd.run: [name: '{GATE}']}}\n");
    states += &format!("login: {{test.show_notification: [text: {PASSWORD}]}}\n");
    states +=
        "/srv/real: {file.managed: [contents: {{ pillar.sdb | json }}, contents_newline: False]}\n";
    for number in 0..16 {
        let template = STATES.choose(&mut planter.random).unwrap();
        states += &planter.fill(template, number);
    }
    let fault = FAULTS.choose(&mut planter.random).unwrap();
    let fault = planter.fill(fault, 0);

    // The second round rotates each secret, and the third fails before any state runs.
    for (round, sls) in [(1, &states), (2, &states), (3, &fault)] {
        let given = planter.plant_pillar(&site, (&gpg, &sops), round);
        let (looked_up, jid) = (planter.secret(), round.to_string());
        site.write("salt/a.sls", sls);
        web.sh("rm -f /tmp/begun /tmp/go");
        let mut command = site.command();
        command.env("PATH", Sops::path()).env("PLANTED", &looked_up);
        command.args(["*", "state.apply", &given, "--jid", &jid, "--log-file=log"]);
        command.args(["--log-level=all", "--log-file-level=all", "--out"]);
        command.arg(FORMATS.choose(&mut planter.random).unwrap());
        let output = fs::File::create(site.path("output")).unwrap();
        command.stdout(output.try_clone().unwrap()).stderr(output);
        let mut job = command.spawn().unwrap();
        if sls == &states {
            web.wait_until("test -e /tmp/begun");
            planter.assert_clean(seed, "a process list", &process_list(job.id()));
            web.sh("touch /tmp/go");
        }
        job.wait().unwrap();

        let output = all_text(&site.path("output"));
        assert!(output.contains(MASK), "seed {seed}: {output}");
        planter.assert_clean(seed, "the output", &output);
        assert!(!output.contains(PASSWORD), "seed {seed}: {output}");
        let stored = runner(&site, &["jobs.lookup_jid", &jid, "--out=json"]);
        planter.assert_clean(seed, "the stored job", &printed(&stored));
        if sls == &states {
            assert_eq!(web.read("/srv/real"), looked_up, "seed {seed}");
            let report = stored.json()["web1"].as_object().map(Map::len);
            assert_eq!(report, Some(19), "seed {seed}: {stored}");
            assert!(
                stored.json()["other"] != Value::Null,
                "seed {seed}: {stored}"
            );
        }
    }
    for (place, path) in [
        ("the controller's cache", site.path("cache")),
        ("the log", site.path("log")),
        ("the host's records", web.path("/var/lib/rsalt/jobs")),
        (
            "the second host's state folder",
            other.path("/var/lib/rsalt"),
        ),
    ] {
        planter.assert_clean(seed, place, &all_text(&path));
    }
    let left = other
        .sh("find /tmp /run /root -type f ! -name salt-call -exec cat {} + | tr -cd '[:print:]'");
    planter.assert_clean(seed, "the second host's files", &left);
}

#[test]
fn no_planted_secret_turns_up() {
    let setting =
        |name, default: u64| std::env::var(name).map_or(default, |it| it.parse().expect(name));
    let first = setting("RSALT_SECRET_SEED", 1);
    (first..first + setting("RSALT_SECRET_RUNS", 3)).for_each(play);
}
