//! Grains and operator functions whose answers differ from machine to machine.

use rsalt_testkit::{Host, Site};
use serde_json::{Value, json};

fn call(site: &Site, line: &str) -> Value {
    let words: Vec<_> = ["*", "--out=json"]
        .into_iter()
        .chain(line.split(' '))
        .collect();
    let answers = site.rsalt(&words).ok().json();
    answers
        .as_object()
        .unwrap()
        .values()
        .next()
        .unwrap()
        .clone()
}

#[test]
fn grains_agree_with_the_hosts_own_tools() {
    let host = Host::debian();
    let grains = call(&Site::new(&[&host]), "grains.items");
    for (grain, command) in [
        ("/osarch", "dpkg --print-architecture"),
        ("/cpuarch", "uname -m"),
        ("/kernelrelease", "uname -r"),
        ("/num_cpus", "grep -c ^processor /proc/cpuinfo"),
        (
            "/mem_total",
            "awk '/MemTotal/ { print int($2 / 1024) }' /proc/meminfo",
        ),
        (
            "/systemd/version",
            "systemctl --version | awk 'NR == 1 { print $2 }'",
        ),
        (
            "/pythonversion/1",
            "python3 -c 'import sys; print(sys.version_info.minor)'",
        ),
    ] {
        let value = grains.pointer(grain).unwrap().to_string();
        assert_eq!(value.trim_matches('"'), host.sh(command).trim(), "{grain}");
    }
}

#[test]
fn a_busybox_host_describes_itself() {
    let host = Host::busybox();
    let site = Site::new(&[&host]);
    let grains = call(&site, "grains.items");
    assert_eq!(grains["kernel"], "Linux");
    assert_eq!(grains["username"], "root");
    assert_eq!(grains["ipv4"], json!(["127.0.0.1"]));
    assert_eq!(grains["osarch"], grains["cpuarch"]);
    assert!(grains["os"].as_str().is_some_and(|name| !name.is_empty()));
    assert_eq!(grains.get("pythonversion"), None);

    host.sh("mkdir '/a b' && mount -t tmpfs -o size=1m small '/a b'");
    assert_eq!(call(&site, "disk.usage")["/a b"]["1K-blocks"], "1024");
    assert!(call(&site, "status.all_status")["uptime"]["seconds"].is_u64());
}

#[test]
fn ps_finds_and_signals_a_process() {
    let host = Host::debian();
    let site = Site::new(&[&host]);
    let started = host.sh("cp /bin/sleep /srv/a-sleeper-with-a-long-name
        setsid /srv/a-sleeper-with-a-long-name 600 </dev/null >/dev/null 2>&1 & echo $!");
    let pid: u64 = started.trim().parse().unwrap();
    host.wait_until(&format!("grep -q sleeper /proc/{pid}/comm"));

    assert_eq!(call(&site, "ps.pgrep long-name user=root"), json!([pid]));
    assert_eq!(call(&site, "ps.pgrep long-name user=deploy"), Value::Null);
    assert_eq!(call(&site, "status.pid name.600$"), pid.to_string());
    assert_eq!(
        call(&site, "ps.pkill long-name signal=0"),
        json!({"killed": [pid]})
    );
    let busiest = call(&site, "ps.top 1000 0");
    let ours = busiest
        .as_array()
        .unwrap()
        .iter()
        .find(|task| task["pid"] == pid)
        .unwrap();
    assert_eq!(
        (&ours["status"], &ours["cmd"][1]),
        (&json!("sleeping"), &json!("600"))
    );

    assert_eq!(call(&site, &format!("ps.kill_pid {pid}")), true);
    host.wait_until(&format!("! grep -q sleeper /proc/{pid}/cmdline"));
}

#[test]
fn resources_and_sockets_are_reported() {
    let host = Host::debian();
    let site = Site::new(&[&host]);
    host.sh("mount -t tmpfs -o size=1m small /mnt && head -c 262144 /dev/zero >/mnt/file");
    let usage = json!({"total": 1_048_576, "used": 262_144, "free": 786_432, "percent": 25.0});
    assert_eq!(call(&site, "ps.disk_usage /mnt"), usage);
    let kibibytes: u64 = host
        .sh("awk '/MemTotal/ { print $2 }' /proc/meminfo")
        .trim()
        .parse()
        .unwrap();
    assert_eq!(call(&site, "ps.virtual_memory")["total"], kibibytes * 1024);
    assert!((0.0..=100.0).contains(&call(&site, "ps.cpu_percent").as_f64().unwrap()));

    let _listener = host.listen(8080);
    let sockets = call(&site, "network.netstat");
    let listening = sockets
        .as_array()
        .unwrap()
        .iter()
        .find(|socket| socket["state"] == "LISTEN");
    assert_eq!(listening.unwrap()["local-address"], "127.0.0.1:8080");
    assert_eq!(
        call(&site, "network.connect localhost 8080 family=ipv4")["result"],
        true
    );
}

#[test]
fn dig_gives_a_list_even_for_a_name_with_no_address() {
    let host = Host::debian();
    let site = Site::new(&[&host]);
    host.sh("echo 'hosts: files' >/etc/nsswitch.conf; echo '127.0.0.9 shop.test' >>/etc/hosts");
    let ask = |function| {
        crate::outcome::run(&site, &["*", function, "shop.test"])
            .ok()
            .clone()
    };
    assert_eq!(
        [ask("dig.A"), ask("dig.AAAA")],
        [json!(["127.0.0.9"]), json!([])]
    );
}
