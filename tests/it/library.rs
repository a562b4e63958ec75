//! The library, as a deploy platform uses it.

use futures_util::future::join_all;
use rsalt_ssh::{Controller, ErrorKind, Event, Job, Outcome, Target};
use rsalt_testkit::{Host, Site, client_key};
use serde_json::json;

pub async fn open(site: &Site) -> Controller {
    let builder = Controller::builder().config_dir(site.folder());
    let builder = builder
        .setting("ssh_config_file", "/dev/null")
        .setting("ssh_retries", 0);
    builder.open().await.unwrap()
}

fn in_memory(id: &str, port: u16) -> rsalt_ssh::Host {
    let host = rsalt_ssh::Host::new(id).address("127.0.0.1").port(port);
    host.user("root").key_file(client_key())
}

fn told(event: &Event) -> String {
    match event {
        Event::JobStarted { hosts, .. } => format!("job on {}", hosts.join(" ")),
        Event::HostStarted { host, .. } => format!("{host} starts"),
        Event::StateStarted { host, state, .. } => format!("{host} {}", state.id),
        Event::StateDone {
            host,
            state,
            outcome,
            ..
        } => format!("{host} {} {}", state.id, outcome.as_str()),
        Event::HostNotConnected { host, cause, .. } => format!("{host} {cause}"),
        Event::HostDone { host, summary, .. } => {
            format!("{host} ends {}", summary.outcome.as_str())
        }
        Event::JobDone { summary, .. } => format!("job ends on {}", summary.hosts.len()),
        other => panic!("{other:?}"),
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_state_run_on_hosts_from_memory_gives_each_kind_of_event() {
    let host = Host::busybox();
    let site = Site::new(&[&host]);
    site.write(
        "salt/app.sls",
        "a: test.nop\nb: {cmd.run: [name: 'echo {{ grains.tier }} {{ pillar.version }} >/tmp/said']}\n\
         c: test.fail_without_changes\nd: {test.nop: [onchanges: [a]]}\n",
    );
    let hosts = [
        in_memory("web1", host.port())
            .group("web")
            .var("tier", "front"),
        in_memory("web2", 1).group("web"),
        in_memory("db1", 1),
    ];
    let job = Job::new(Target::group("web"), "state.apply").arg("app");
    let job = job.pillar(json!({"version": 7})).hosts(hosts).batch(1);
    let mut run = open(&site).await.start(job).await.unwrap();
    let mut story = Vec::new();
    while let Some(event) = run.next().await {
        story.push(told(&event));
    }
    assert_eq!(
        story.join(", "),
        "job on web1 web2, web1 starts, web1 a, web1 a ok, web1 b, web1 b changed, web1 c, \
         web1 c failed, web1 d, web1 d skipped, web1 ends failed, web2 starts, web2 refused, \
         web2 ends not-connected, job ends on 2"
    );
    let summary = run.finish().await;
    let counts = &summary.hosts["web1"].states;
    assert_eq!(
        [counts.ok, counts.changed, counts.failed, counts.skipped],
        [1; 4]
    );
    assert_eq!(host.read("/tmp/said"), "front 7\n");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_hundred_jobs_of_two_sites_run_at_once() {
    let host = Host::busybox();
    let sites = ["red", "blue"].map(|colour| {
        let site = Site::new(&[&host]);
        site.pillar(&format!("colour: {colour}"));
        site.rsalt(&["*", "test.ping"]).ok();
        site
    });
    let controllers = join_all(sites.iter().map(open)).await;
    let ask = async |number: usize| {
        let job = Job::new("*", "pillar.item").arg("colour");
        let mut run = controllers[number % 2].start(job).await.unwrap();
        while let Some(event) = run.next().await {
            if let Event::HostDone { value, .. } = event {
                assert_eq!(value, json!({"colour": (["red", "blue"][number % 2])}));
            }
        }
        run.finish().await
    };
    let summaries = join_all((0..100).map(ask)).await;
    assert!(summaries.iter().all(|it| it.is_ok() && it.hosts.len() == 1));
    assert_eq!(
        std::collections::HashSet::<_>::from_iter(summaries.iter().map(|it| &it.jid)).len(),
        100
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_job_is_terminated_and_a_bad_one_is_refused() {
    let host = Host::debian();
    let mut site = Site::new(&[&host]);
    site.add("web2", &host, json!({}));
    let controller = open(&site).await;
    let refused = controller
        .start(Job::new("db*", "test.ping"))
        .await
        .err()
        .unwrap();
    assert_eq!(refused.kind(), ErrorKind::NoHosts);

    let job = Job::new("*", "cmd.run").arg("tail -f /dev/null").batch(1);
    let run = controller.start(job).await.unwrap();
    tokio::task::block_in_place(|| host.wait_until("grep -qs '^tail' /proc/[0-9]*/comm"));
    run.canceller().terminate();
    tokio::task::block_in_place(|| host.wait_until("! grep -qs '^tail' /proc/[0-9]*/comm"));
    let summary = run.finish().await;
    assert_ne!(summary.hosts["web1"].outcome, Outcome::Ok);
    assert_eq!(summary.hosts["web2"].cause.as_deref(), Some("untouched"));
}
