//! Batches, and rollouts that stop.

use rsalt_testkit::{Host, Site};
use serde_json::json;

use crate::outcome::run_all;

fn six_entries(host: &Host) -> Site {
    let mut site = Site::new(&[]);
    for number in 1..=6 {
        site.add(&format!("h{number}"), host, json!({}));
    }
    site
}

#[test]
fn no_more_hosts_work_at_once_than_the_batch_allows() {
    let host = Host::busybox();
    let site = six_entries(&host);
    // Each waits for a partner, so a batch that is too small hangs and one too large is counted.
    let script = "mkdir -p /tmp/in; touch /tmp/in/$$; ls /tmp/in | wc -l >>/tmp/counts; turn=$(wc -l </tmp/counts)
                  until [ $(wc -l </tmp/counts) -ge $((turn + turn % 2)) ]; do sleep 0.02; done; rm /tmp/in/$$";
    for limit in [["-b", "2"], ["-b", "34%"], ["--max-procs", "2"]] {
        host.sh("rm -f /tmp/counts");
        let all = run_all(&site, &[limit[0], limit[1], "*", "-r", script]);
        assert!(all.values().all(|ended| ended.outcome() == "ok"), "{all:?}");
        assert_eq!(host.sh("sort -n /tmp/counts | tail -n 1"), "2\n");
    }
}

#[test]
fn a_rollout_stops_at_its_threshold_and_lists_the_untouched() {
    let host = Host::busybox();
    let site = six_entries(&host);
    let cases: [(&[&str], usize); 3] = [
        (&["--failhard"], 1),
        (&["--max-failures", "2"], 2),
        (&["--max-failures", "50%"], 3),
    ];
    for (flags, tried) in cases {
        host.sh("rm -f /tmp/runs");
        let args = [flags, &["-b", "1", "*", "-r", "echo >>/tmp/runs; false"]].concat();
        let outcomes = Vec::from_iter(run_all(&site, &args).values().map(|ended| ended.outcome()));
        assert_eq!(outcomes[..tried], vec!["failed"; tried]);
        assert_eq!(
            outcomes[tried..],
            vec!["not-connected/untouched"; 6 - tried]
        );
        assert_eq!(host.read("/tmp/runs").len(), tried);
    }
}
