//! `examples/release`, behind a real HAProxy, under a stream of requests.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;

use rsalt_testkit::{Host, Kind};

use super::{run, site_of};

/// Hosts have only their own loopback, so this is the cable from the balancer to a web host.
fn join(listener: TcpListener, web: &Arc<Host>) {
    let web = Arc::downgrade(web);
    let pass = |from: &TcpStream, to: &TcpStream| {
        let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
        std::thread::spawn(move || {
            let _ = std::io::copy(&mut from, &mut to);
            let _ = to.shutdown(Shutdown::Write);
        });
    };
    std::thread::spawn(move || {
        for near in listener.incoming().flatten() {
            if let Some(Ok(far)) = web.upgrade().map(|web| web.connect(8080)) {
                pass(&near, &far);
                pass(&far, &near);
            }
        }
    });
}

fn request(balancer: &Host) -> String {
    let mut answer = String::new();
    let mut stream = balancer.connect(8000).unwrap();
    stream.write_all(b"GET / HTTP/1.0\r\n\r\n").unwrap();
    let _ = stream.read_to_string(&mut answer);
    match answer.starts_with("HTTP/1.1 200") {
        true => answer.lines().last().unwrap().to_owned(),
        false => "failed".to_owned(),
    }
}

/// The different answers that customers got meanwhile.
fn answers_during(balancer: &Host, work: impl FnOnce() + Send) -> Vec<String> {
    let (mut answers, mut is_over) = (Vec::new(), false);
    std::thread::scope(|scope| {
        let working = scope.spawn(work);
        while !is_over {
            is_over = working.is_finished();
            answers.extend([request(balancer), request(balancer)]);
        }
    });
    answers.sort();
    answers.dedup();
    answers
}

#[test]
fn a_release_fails_no_request() {
    let start = |name| {
        Host::builder(Kind::Systemd)
            .layer("haproxy")
            .name(name)
            .start()
    };
    let hosts = ["lb1", "web1", "web2"].map(start);
    let site = site_of(&hosts);
    site.copy_trees("examples/release");
    let [balancer, web1, web2] = hosts.map(Arc::new);
    join(balancer.listen(8081), &web1);
    join(balancer.listen(8082), &web2);
    let release = |version: &str| {
        let pillar = format!("pillar={{version: '{version}'}}");
        run(&site, &["state.orchestrate", "orch.release", &pillar]).ok();
    };
    run(&site, &["state.orchestrate", "orch.setup"]).ok();
    release("1");

    assert_eq!(
        answers_during(&balancer, || release("2")),
        [
            "shop 1 on web1",
            "shop 1 on web2",
            "shop 2 on web1",
            "shop 2 on web2"
        ]
    );
    assert!(
        balancer
            .sh("sqlite3 /srv/shop.db .schema")
            .contains("coupon")
    );

    let undrained = || {
        drop(
            site.rsalt(&[
                "web*",
                "state.apply",
                "shop.web",
                "pillar={version: 3}",
                "-b1",
            ])
            .ok(),
        )
    };
    assert!(answers_during(&balancer, undrained).contains(&"failed".to_owned()));
}
