//! `--cluster`: a job that workers run is the job that a lone controller would have run.

mod stopping;
mod takeover;

use std::fs::{self, File};
use std::process::{Child, Stdio};

use rsalt_ssh::{ErrorKind, Job};
use rsalt_testkit::{Postgres, Ran, Site};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use super::fixtures::{Cluster, give_key, six_entries, until};
use crate::command_line::run;
use crate::rollout::{outcomes, runner};

/// A command that is under way, whose output can be read meanwhile.
struct Submitter<'a> {
    process: Child,
    site: &'a Site,
}

impl Cluster {
    /// Jobs can be submitted, and nobody takes them.
    fn with_a_dead_worker(&self) {
        drop(self.worker("dead"));
        self.sql("UPDATE cluster_workers SET lease = '1 hour'");
    }

    fn submit(&self, line: &str) -> Submitter<'_> {
        let file = |name| File::create(self.site.path(name)).unwrap();
        let mut command = self.site.command();
        command.args(["--cluster", "--out", "events"]);
        command
            .args(shlex::split(line).unwrap())
            .stdin(Stdio::null());
        Submitter {
            process: command
                .stdout(file("out"))
                .stderr(file("err"))
                .spawn()
                .unwrap(),
            site: &self.site,
        }
    }

    /// Of each host, as the store has them.
    fn stored(&self, jid: u32) -> String {
        self.sql(&format!(
            "SELECT string_agg(concat_ws('/', outcome, cause), ' ' ORDER BY place) FROM hosts WHERE jid = '{jid}'"
        ))
    }

    #[track_caller]
    fn wait_for_end(&self, jid: u32) {
        let sql = format!("SELECT ended IS NOT NULL FROM jobs WHERE jid = '{jid}'");
        until(|| self.sql(&sql) == "t", || self.stored(jid));
    }

    #[track_caller]
    fn wait_for_runs(&self, count: usize) {
        (self.host).wait_until(&format!("[ $(wc -l </tmp/runs) -ge {count} ]"));
    }
}

impl Submitter<'_> {
    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.site.path(name)).unwrap()
    }

    #[track_caller]
    fn wait_for(&self, text: &str) {
        let all = || self.read("out") + &self.read("err");
        until(|| all().contains(text), all);
    }

    fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.process), signal).unwrap();
    }

    fn finish(mut self) -> Ran {
        Ran {
            code: self.process.wait().unwrap().code().unwrap_or(-1),
            stdout: self.read("out"),
            stderr: self.read("err"),
        }
    }
}

impl Drop for Submitter<'_> {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

/// `kinds` are short for the outcomes of the hosts, in order.
fn all(kinds: &str) -> String {
    let long = kinds.chars().map(|kind| match kind {
        'o' => "ok",
        'f' => "failed",
        'r' => "failed/rolled-back",
        'a' => "no-return/abandoned",
        _ => "not-connected/untouched",
    });
    Vec::from_iter(long).join(" ")
}

#[tokio::test(flavor = "multi_thread")]
async fn what_the_cluster_lacks_is_said_at_once_and_nothing_is_stored() {
    let cluster = Cluster::on(Postgres::shared());
    let refusal = |site: &Site, line: &str, text: &str| {
        let ran = run(site, &format!("--cluster {line}"));
        assert!(ran.code != 0 && ran.stderr.contains(text), "{ran}");
    };
    let site = six_entries(&cluster.host);
    refusal(&site, "h1 test.ping", "needs a job store on PostgreSQL");
    site.append(
        "master",
        &format!("job_store: {}\n", cluster.database.url()),
    );
    refusal(&site, "h1 test.ping", "cluster_key_file");
    for line in [
        "h1 test.ping",
        "--async h1 test.ping",
        "-G os:Debian test.ping",
    ] {
        refusal(&cluster.site, line, "the cluster has no worker");
    }
    let controller = crate::library::open(&cluster.site).await;
    let refused = controller
        .start(Job::new("h1", "test.ping").cluster())
        .await;
    assert_eq!(refused.unwrap_err().kind(), ErrorKind::NoWorker);

    let _worker = cluster.worker("w");
    give_key(&site);
    site.write("cluster.key", "77".repeat(32));
    refusal(&site, "h1 test.ping", "no worker with this cluster key");
    refusal(&cluster.site, "-b 1 --pause '*' test.ping", "no terminal");
    refusal(&cluster.site, "--rollback h1 test.ping", "--rollback");
    let rows = "SELECT (SELECT count(*) FROM jobs) + (SELECT count(*) FROM cluster_runs)";
    assert_eq!(cluster.sql(rows), "0");

    run(&cluster.site, "--cluster --jid 1 h1 test.ping").ok();
    refusal(
        &cluster.site,
        "--jid 1 h1 test.ping",
        "there is already a job 1",
    );
    assert_eq!(cluster.sql(rows), "1");
}

#[test]
fn its_output_and_exit_code_are_those_of_a_lone_run() {
    let cluster = Cluster::on(Postgres::shared());
    let (_workers, lone) = (
        ["a", "b"].map(|it| cluster.worker(it)),
        six_entries(&cluster.host),
    );
    for site in [&cluster.site, &lone] {
        site.pillar("db_password: Zq8-XK4w-Vm2-QY7p\n");
        let state = "a:\n  test.show_notification:\n    - text: is {{ pillar.db_password }}\n";
        site.write(
            "salt/app.sls",
            format!("{state}b: test.fail_without_changes\n"),
        );
        site.write(
            "salt/bad.sls",
            "a:\n  test.nop:\n    - require: [{test: b}]\n",
        );
    }
    let times =
        fancy_regex::Regex::new(r#"(?m)\d{20}|[\d.]+ m?s\b|^ *(Started|Total run time):.*"#)
            .unwrap();
    for line in [
        "'*' test.ping --static --out json",
        "-b 1 'h[12]' state.apply app",
        "h1 state.apply bad",
        "-b 1,100% --summary '*' -r 'echo no >&2; exit 3'",
        "-b 1 --max-failures 2 '*' cmd.run false --out grouped",
        "-L h1,nobody -b 1 --stream -r 'echo one; echo two'",
        "-G id:h2 grains.get id",
    ] {
        // Hosts that are stopped at once end in any order.
        let shown = |ran: Ran| {
            let text = times.replace_all(&ran.to_string(), "").into_owned();
            let mut lines = Vec::from_iter(text.lines().map(str::to_owned));
            lines.sort();
            lines
        };
        let on_cluster = run(&cluster.site, &format!("--cluster {line}"));
        assert_eq!(shown(on_cluster), shown(run(&lone, line)), "{line}");
    }
    let up = runner(&cluster.site, "--cluster manage.up h[12] --out json").ok();
    assert_eq!(up.json(), json!(["h1", "h2"]));
    let alone = run(&cluster.site, "h1 test.ping --out events");
    assert_eq!(outcomes(&alone), "not-connected/host-key");
    assert_eq!(cluster.sql("SELECT count(*) FROM cluster_runs"), "0");
}

#[test]
fn plans_retries_and_undos_of_its_jobs_go_through_the_cluster() {
    let cluster = Cluster::on(Postgres::shared());
    let (_worker, site, host) = (cluster.worker("w"), &cluster.site, &cluster.host);
    let state = "/srv/{{ grains.id }}/app:\n  file.managed:\n    - contents: new\n";
    site.write("salt/app.sls", state);
    host.sh("mkdir /srv/h1 /srv/h2");
    let events = |line: &str| outcomes(&run(site, &format!("--out events {line}")));

    let plan = run(site, "--cluster --plan --jid 1 'h[12]' state.apply app");
    assert!(plan.stdout.contains("/srv/h1/app"), "{plan}");
    assert_eq!(events("--apply-plan 1 --jid 2"), all("oo"));
    assert_eq!(
        events("--cluster --jid 3 'h[23]' state.apply app"),
        all("of")
    );
    host.sh("mkdir /srv/h3");
    assert_eq!(
        events("--retry-failed 3 --no-cluster"),
        "not-connected/host-key"
    );
    assert_eq!(events("--retry-failed 3"), all("o"));
    assert_eq!(host.sh("cat /srv/*/app"), "new\nnew\nnew\n");
    assert_eq!(events("--undo 2 -G id:h2"), all("o"));
    assert_eq!(host.sh("ls /srv/*/app"), "/srv/h1/app\n/srv/h3/app\n");
    let changes = runner(site, "jobs.changes h1 --out json").ok().stdout;
    assert_eq!(changes.matches("\"jid\"").count(), 1, "{changes}");
}
