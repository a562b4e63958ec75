//! A seeded model of a job family. Controllers retry, collect, prune and die at random, while the
//! clock steps and the tree is edited; the hosts' own log then shows whether each promise held.
//! `RSALT_FAMILIES=200` is the long form, and `RSALT_FAULT_SEED` picks another series.

use std::collections::{BTreeMap, BTreeSet};
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rsalt_testkit::{Host, Site, program};
use serde_json::json;

use crate::faults::{RUNTIMES, setting};
use crate::jobs::runner;
use crate::store;

const IDS: [&str; 4] = ["a", "b", "c", "d"];
const BATCH: usize = 2;
const MOVES: usize = 14;

/// `work` logs its start and end, and the version of each input. `check` reacts to `config`, and
/// fails until the host is mended. `finish` is the last thing that a good run does.
const STATES: &str = "
{% set id = grains.id %}
config:
  file.managed: [{name: /tmp/model/{{ id }}.conf}, {contents: new}]
work:
  cmd.run:
    - name: echo begin {{ id }} >>/tmp/model/log; sleep 0.05; echo end {{ id }} >>/tmp/model/log; echo tree-VERSION pillar-{{ pillar.version }}
check:
  cmd.run:
    - name: test -e /tmp/model/{{ id }}.mended && echo checked {{ id }} >>/tmp/model/log
    - onchanges: [config]
finish:
  cmd.run:
    - name: echo finished {{ id }} >>/tmp/model/log
    - require: [work, check]
";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Move {
    Retry,
    TwoRetries,
    Collect,
    Prune,
    KillController,
    KillRuntimes,
    CutLinks,
    StepClock,
    EditTree,
    Mend,
    AwaitControllers,
}

#[rustfmt::skip]
const DECK: [Move; 15] = [
    Move::Retry, Move::Retry, Move::TwoRetries, Move::TwoRetries, Move::Collect, Move::Prune,
    Move::KillController, Move::KillRuntimes, Move::CutLinks, Move::StepClock, Move::EditTree,
    Move::EditTree, Move::Mend, Move::Mend, Move::AwaitControllers,
];

struct Model<'a> {
    host: &'a Host,
    site: Site,
    random: StdRng,
    controllers: Vec<Child>,
    retries: usize,
    version: usize,
    story: Vec<String>,
}

#[test]
fn a_family_keeps_its_promises_whatever_befalls_it() {
    let host = Host::busybox();
    let first = setting("RSALT_FAULT_SEED", 1);
    let mut counts = BTreeMap::<_, usize>::new();
    for seed in first..first + setting("RSALT_FAMILIES", 3) {
        let mut model = Model::new(&host, seed);
        model.play();
        model.settle();
        for word in model.check() {
            *counts.entry(word).or_default() += 1;
        }
    }
    println!("{counts:?}");
}

impl<'a> Model<'a> {
    fn new(host: &'a Host, seed: u64) -> Self {
        host.sh("rm -rf /tmp/model /var/lib/rsalt/jobs; mkdir /tmp/model; touch /tmp/model/log");
        let mut site = Site::new(&[]);
        for id in IDS {
            site.add(id, host, json!({}));
        }
        site.pillar("version: 0\n");
        let mut model = Self {
            host,
            site,
            random: StdRng::seed_from_u64(seed),
            controllers: Vec::new(),
            retries: 0,
            version: 0,
            story: vec![format!("seed {seed}")],
        };
        model.edit_tree();
        model
    }

    fn play(&mut self) {
        // Measured, so that moves fall all over a job on a machine of any speed.
        self.site.rsalt(&["a", "test.ping"]).ok();
        let began = Instant::now();
        self.site
            .rsalt(&["a", "state.single", "cmd.run", "sleep 0.05"])
            .ok();
        let span = began.elapsed();
        let batch = format!("-b{BATCH}");
        self.spawn(
            "rsalt-ssh",
            &[
                "--jid=j0",
                &batch,
                "*",
                "state.apply",
                "app",
                "concurrent=True",
            ],
        );
        while self.members().is_empty() {
            assert!(
                began.elapsed() < Duration::from_secs(120),
                "the job was never stored"
            );
            std::thread::sleep(Duration::from_millis(5));
        }
        for _ in 0..MOVES {
            std::thread::sleep(span.mul_f64(self.random.random()));
            let chosen = *DECK.choose(&mut self.random).unwrap();
            self.story.push(format!("{chosen:?}"));
            self.make(chosen);
        }
    }

    fn make(&mut self, chosen: Move) {
        // Drawn each time, so that what happens does not shift the rest of the series.
        let (pick, flip): (usize, bool) = (self.random.random_range(0..1000), self.random.random());
        let members = self.members();
        let member = members
            .get(pick % members.len().max(1))
            .map_or("j0", String::as_str);
        match chosen {
            Move::Retry => self.retry(member),
            Move::TwoRetries => {
                self.retry(member);
                self.retry("j0");
            }
            Move::Collect => self.spawn("rsalt-run", &["jobs.collect", member]),
            Move::Prune => drop(self.site.rsalt(&["a", "-r", "true"])),
            Move::KillController => self.controllers.iter_mut().for_each(|it| drop(it.kill())),
            Move::KillRuntimes => drop(
                self.host
                    .run(&format!("echo killed >>/tmp/model/log; kill -9 {RUNTIMES}")),
            ),
            Move::CutLinks => self.host.cut_connections(),
            // All that is stored, or one member that ran under a wrong clock.
            Move::StepClock if pick % 3 == 0 => {
                store::age(&self.site, "*", if flip { 40 } else { -40 })
            }
            Move::StepClock => store::age(&self.site, member, if flip { 40 } else { -40 }),
            Move::EditTree => self.edit_tree(),
            Move::Mend => drop(self.host.sh(&format!(
                "touch /tmp/model/{}.mended",
                IDS[pick % IDS.len()]
            ))),
            Move::AwaitControllers => self.await_controllers(),
        }
    }

    fn retry(&mut self, member: &str) {
        self.retries += 1;
        let jid = format!("j{}", self.retries);
        self.spawn("rsalt-ssh", &["--jid", &jid, "--retry-failed", member]);
    }

    fn spawn(&mut self, name: &str, args: &[&str]) {
        let mut command = self.site.command_for(program(name));
        command.arg("--out=quiet").args(args).stdin(Stdio::null());
        command.stdout(Stdio::null()).stderr(Stdio::piped());
        self.controllers.push(command.spawn().unwrap());
    }

    fn await_controllers(&mut self) {
        for controller in std::mem::take(&mut self.controllers) {
            let said = controller.wait_with_output().unwrap().stderr;
            let said = String::from_utf8(said).unwrap();
            self.story.push(said.trim().to_owned());
            for loss in ["not stored", "panicked", "the job store /"] {
                assert!(!said.contains(loss), "{:#?}", self.story);
            }
        }
    }

    /// Each file is replaced whole, as `git pull` does it.
    fn edit_tree(&mut self) {
        self.version += 1;
        let states = STATES.replace("VERSION", &self.version.to_string());
        let pillar = format!("version: {}\n", self.version);
        for (file, text) in [("salt/app.sls", states), ("pillar/data.sls", pillar)] {
            self.site.write("edited", text);
            std::fs::rename(self.site.path("edited"), self.site.path(file)).unwrap();
        }
    }

    fn members(&self) -> Vec<String> {
        let store = store::open(&self.site);
        let mut select = store
            .prepare("SELECT jid FROM jobs WHERE jid GLOB 'j*' ORDER BY rowid")
            .unwrap();
        let jids = select.query_map([], |row| row.get(0)).unwrap();
        jids.map(Result::unwrap).collect()
    }

    /// Of a host, in each member.
    fn outcomes(&self, id: &str) -> Vec<String> {
        let store = store::open(&self.site);
        let sql = "SELECT outcome FROM hosts JOIN jobs USING (jid) WHERE id = ? AND jid GLOB 'j*' ORDER BY jobs.rowid";
        let mut select = store.prepare(sql).unwrap();
        let outcomes = select.query_map([id], |row| row.get(0)).unwrap();
        outcomes.map(Result::unwrap).collect()
    }

    /// With every host mended and no more faults, one retry must bring the family to its end.
    fn settle(&mut self) {
        self.await_controllers();
        self.await_quiet_host();
        self.host.sh(&format!(
            "cd /tmp/model; touch {}",
            IDS.map(|id| format!("{id}.mended")).join(" ")
        ));
        if !self.members().is_empty() {
            let last = self
                .site
                .rsalt(&["--jid=jlast", "--out=quiet", "--retry-failed=j0"]);
            assert_eq!(last.code, 0, "{last}{:#?}", self.story);
        }
        self.await_quiet_host();
    }

    /// A host refuses a retry while the command of a killed run goes on.
    fn await_quiet_host(&self) {
        self.host
            .wait_until("! grep -qs 'model/lo[g]' /proc/[0-9]*/cmdline");
    }

    /// Returns a word for each thing that happened, to show what a series has covered.
    fn check(&self) -> Vec<String> {
        let (log, members) = (self.host.read("/tmp/model/log"), self.members());
        let story = format!("{:#?}\n{members:?}\n{log}", self.story);
        let mut at_work = BTreeSet::new();
        let (mut checked, mut finished) = (BTreeSet::new(), BTreeSet::new());
        let mut was_killed = false;
        for line in log.lines() {
            match line.split_once(' ').unwrap_or((line, "")) {
                ("begin", id) => {
                    // A result dies with its process, and only then may a good run be repeated.
                    assert!(
                        !finished.contains(id) || was_killed,
                        "{id} ran again: {story}"
                    );
                    assert!(at_work.insert(id), "two runs overlap on {id}: {story}");
                    // A killed run's command holds a place in its own job, but not in the next.
                    assert!(
                        at_work.len() <= BATCH || was_killed,
                        "the batch is too large: {story}"
                    );
                }
                ("end", id) => drop(at_work.remove(id)),
                ("checked", id) => drop(checked.insert(id)),
                ("finished", id) => {
                    assert!(checked.contains(id), "{id} finished unchecked: {story}");
                    finished.insert(id);
                }
                _ => was_killed = true,
            }
        }
        if members.is_empty() {
            return vec!["pruned".to_owned()];
        }
        assert_eq!(members[0], "j0", "the family was pruned in part: {story}");
        assert_eq!(Vec::from_iter(finished), IDS, "{story}");
        for id in IDS {
            let begun = log.lines().filter(|line| *line == format!("begin {id}"));
            let (outcomes, begun) = (self.outcomes(id), begun.count());
            let count = |wanted: &str| outcomes.iter().filter(|it| *it == wanted).count();
            let story = format!("{id} began {begun} times, for {outcomes:?}: {story}");
            assert_eq!(
                (count("ok"), &**outcomes.last().unwrap()),
                (1, "ok"),
                "{story}"
            );
            assert!(begun <= 1 + count("failed") + count("no-return"), "{story}");
        }
        for jid in &members {
            let results = runner(&self.site, &["jobs.lookup_jid", jid, "--out=json"])
                .ok()
                .stdout;
            let versions = results
                .lines()
                .filter(|line| line.contains("\"stdout\": \"tree-"));
            let versions = BTreeSet::from_iter(versions.map(str::trim));
            assert!(versions.len() <= 1, "{jid} saw {versions:?}: {story}");
        }
        let words = log.lines().filter_map(|line| line.split(' ').next());
        let jobs = members.iter().map(|_| "job");
        words.chain(jobs).map(str::to_owned).collect()
    }
}
