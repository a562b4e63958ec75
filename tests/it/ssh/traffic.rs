//! What a connection carries, and links that are not well.

use std::io::{self, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::process::Stdio;
use std::thread;

use rsalt_testkit::{Host, Kind, Ran, Site};
use serde_json::json;

use super::{answers, raw};

fn listen(address: &str) -> (TcpListener, u16) {
    let listener = TcpListener::bind((address, 0)).unwrap();
    let port = listener.local_addr().unwrap().port();
    (listener, port)
}

/// Says `text` to each caller, and hangs up.
fn announce(text: String) -> u16 {
    let (listener, port) = listen("127.0.0.1");
    thread::spawn(move || {
        listener
            .incoming()
            .flatten()
            .for_each(|mut caller| drop(caller.write_all(text.as_bytes())))
    });
    port
}

/// Entries that reach one host directly, through itself as a bastion, and by the system's ssh.
fn every_way(host: &Host) -> Site {
    let mut site = Site::new(&[]);
    host.route_to(host, host.port());
    let jump = format!("ProxyJump=root@127.0.0.1:{}", host.port());
    site.add("direct", host, json!({"thin_dir": "/tmp/direct"}));
    site.add(
        "jumped",
        host,
        json!({"thin_dir": "/tmp/jumped", "ssh_options": [jump]}),
    );
    site.add(
        "system",
        host,
        json!({"thin_dir": "/tmp/system", "transport": "openssh"}),
    );
    site.write(".ssh/config", "");
    site.append(
        "master",
        &format!("ssh_config_file: {}\n", site.path(".ssh/config").display()),
    );
    site
}

#[test]
fn uploads_and_long_output_survive_rekeying() {
    let host = Host::builder(Kind::Debian)
        .sshd_config("RekeyLimit 1M")
        .start();
    let site = every_way(&host);
    let pinged = site
        .rsalt(&["*", "test.ping", "--out=json", "--static", "--retries=0"])
        .ok();
    assert_eq!(
        pinged.json(),
        json!({"direct": true, "jumped": true, "system": true})
    );

    let expected = host.sh("seq 400000");
    let answers = answers(&Ran::of(&mut raw(&site, "seq 400000")).ok());
    assert!(answers == [expected.trim_end(); 3]);
}

#[test]
fn a_link_lost_mid_command_is_no_result() {
    let host = Host::debian();
    let site = every_way(&host);
    let running = raw(&site, "echo >>/run/started; sleep 1000")
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    host.wait_until("test $(wc -l </run/started) = 3");
    host.cut_connections();
    let stdout = String::from_utf8(running.wait_with_output().unwrap().stdout).unwrap();
    assert_eq!(stdout.matches("connection was lost").count(), 3, "{stdout}");
    assert_eq!(host.read("/run/started"), "\n\n\n");
}

#[test]
fn a_lost_bastion_or_master_is_dialled_again_for_the_result() {
    let host = Host::debian();
    let site = every_way(&host);
    let work = "echo >>/run/started; until test -e /run/go; do sleep 0.02; done; echo done";
    let ran = thread::scope(|scope| {
        let job = scope.spawn(|| site.rsalt(&["*", "cmd.run", work, "--out=json", "--static"]));
        host.wait_until("test $(wc -l </run/started) = 3");
        host.cut_connections();
        host.sh("touch /run/go");
        job.join().unwrap()
    });
    assert_eq!(answers(&ran.ok()), ["done"; 3]);
    assert_eq!(host.read("/run/started"), "\n\n\n");
}

#[test]
fn keepalives_notice_a_host_that_falls_silent() {
    let host = Host::debian();
    let site = Site::new(&[&host]);
    site.write(
        ".ssh/config",
        "ServerAliveInterval 1\nServerAliveCountMax 1",
    );
    let running = raw(&site, "touch /run/started; sleep 1000")
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    host.wait_until("test -e /run/started");
    host.freeze_sshd();
    let stdout = String::from_utf8(running.wait_with_output().unwrap().stdout).unwrap();
    assert!(stdout.contains("connection was lost"), "{stdout}");
}

#[test]
fn a_remote_port_leads_to_the_controller() {
    let host = Host::debian();
    let forward = format!("8000:127.0.0.1:{}", announce("from afar".into()));
    let site = every_way(&host);
    for (id, port) in [("direct", "8001"), ("jumped", "8002"), ("system", "8003")] {
        let (forward, fetch) = (
            forward.replacen("8000", port, 1),
            format!("bash -c 'cat </dev/tcp/127.0.0.1/{port}'"),
        );
        let ran = site.rsalt(&[
            id,
            "-r",
            &fetch,
            "--remote-port-forwards",
            &forward,
            "--out=json",
        ]);
        assert_eq!(answers(&ran.ok()), ["from afar"]);
    }
}

#[test]
fn an_ipv6_address_works_with_or_without_brackets() {
    let host = Host::debian();
    let (listener, port) = listen("::1");
    let sshd = host.port();
    thread::spawn(move || {
        for near in listener.incoming().flatten() {
            let far = TcpStream::connect(("127.0.0.1", sshd)).unwrap();
            for (from, to) in [(&near, &far), (&far, &near)] {
                let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
                thread::spawn(move || {
                    io::copy(&mut from, &mut to).and(to.shutdown(Shutdown::Write))
                });
            }
        }
    });
    let mut site = Site::new(&[]);
    site.add("bare", &host, json!({"host": "::1", "port": port}));
    site.add("bracketed", &host, json!({"host": "[::1]", "port": port}));
    site.write(
        ".ssh/known_hosts",
        format!("[::1]:{port} {}", host.public_key()),
    );
    assert_eq!(
        answers(&Ran::of(&mut raw(&site, "echo in")).ok()),
        ["in"; 2]
    );
}

#[test]
fn each_bad_port_gets_its_own_cause() {
    let host = Host::debian();
    let (_silent, silent_port) = listen("127.0.0.1");
    let closed = socket2::Socket::new(socket2::Domain::IPV4, socket2::Type::STREAM, None).unwrap();
    closed
        .bind(&std::net::SocketAddr::from(([127, 0, 0, 1], 0)).into())
        .unwrap();
    let ports = [
        (
            closed.local_addr().unwrap().as_socket().unwrap().port(),
            "Connection refused",
        ),
        (silent_port, "timed out after 2 s during the SSH handshake"),
        (announce(String::new()), "Connection closed by 127.0.0.1"),
        (
            announce("HTTP/1.1 400 Bad Request\r\n".repeat(2000)),
            "not an SSH server",
        ),
    ];
    let mut site = Site::new(&[&host]);
    for (port, _) in ports {
        site.add(
            &format!("port{port}"),
            &host,
            json!({"port": port, "timeout": 2}),
        );
    }
    let answers = Ran::of(raw(&site, "echo in").arg("--retries=0")).json();
    assert_eq!(answers["web1"]["stdout"], "in\n");
    for (port, cause) in ports {
        assert!(
            answers[format!("port{port}")].to_string().contains(cause),
            "{cause} in {answers:#}"
        );
    }
}
