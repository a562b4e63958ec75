//! Starts disposable hosts for use by hand.

use std::env;
use std::process::{Command, ExitCode};

use rsalt_testkit::{Host, Kind, Site};

const USAGE: &str = "\
Usage: fleet NAME[:KIND[+LAYER]...]... [-- COMMAND [ARG]...]

Starts the hosts, runs COMMAND (by default your shell) on this machine, and ends the hosts with it.
KIND is debian (the default), systemd, tinyssh or busybox. COMMAND finds in its environment:
  SITE       a folder for `rsalt-ssh -c`, with master, roster, salt/ and pillar/
  PORT_name  a host's SSH port on 127.0.0.1
  PID_name   a host's init: `nsenter -a -t $PID_web1` opens a shell there";

fn start(spec: &str) -> Option<Host> {
    let (name, rest) = spec.split_once(':').unwrap_or((spec, "debian"));
    let mut words = rest.split('+');
    let kind: Kind = serde_json::from_value(words.next()?.into()).ok()?;
    let builder = words.fold(Host::builder(kind).name(name), |host, layer| {
        host.layer(layer)
    });
    (!name.starts_with('-')).then(|| builder.start())
}

fn main() -> ExitCode {
    let mut args = env::args().skip(1);
    let specs = args.by_ref().take_while(|arg| arg != "--");
    let hosts: Option<Vec<Host>> = specs.map(|spec| start(&spec)).collect();
    let Some(hosts) = hosts.filter(|hosts| !hosts.is_empty()) else {
        eprintln!("{USAGE}");
        return ExitCode::from(2);
    };
    let site = Site::new(&hosts.iter().collect::<Vec<_>>());
    let program = args.next().unwrap_or_else(|| {
        eprintln!("Try: rsalt-ssh -c $SITE '*' test.ping. The hosts end when this shell does.");
        env::var("SHELL").unwrap_or_else(|_| "sh".to_owned())
    });
    let mut command = Command::new(&program);
    command.args(args).env("SITE", site.folder());
    for host in &hosts {
        command.env(format!("PORT_{}", host.name()), host.port().to_string());
        command.env(format!("PID_{}", host.name()), host.init_pid().to_string());
    }
    match command.status() {
        Ok(status) => ExitCode::from(status.code().map_or(1, |code| code as u8)),
        Err(error) => {
            eprintln!("fleet: cannot start {program}: {error}");
            ExitCode::from(127)
        }
    }
}
