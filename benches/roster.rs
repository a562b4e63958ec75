//! How long a roster of 100,000 hosts takes to load and match: `cargo bench --bench roster`.

use std::process::Command;
use std::time::Instant;

const HOSTS: u32 = 100_000;
const RUNS: usize = 5;

fn main() -> std::io::Result<()> {
    let entry = |number: u32| {
        let address = std::net::Ipv4Addr::from_bits((127 << 24) + 1 + number);
        format!("web{number}:\n  host: {address}\n  user: deploy\n  port: 22\n  sudo: True\n")
    };
    let folder = tempfile::tempdir()?;
    std::fs::write(
        folder.path().join("roster"),
        (0..HOSTS).map(entry).collect::<String>(),
    )?;
    for target in ["web5", "*"] {
        let mut command = Command::new(env!("CARGO_BIN_EXE_rsalt-ssh"));
        command
            .arg("-c")
            .arg(folder.path())
            .args([target, "--preview-target", "--out", "quiet"]);
        let mut times = Vec::new();
        for _ in 0..RUNS {
            let started = Instant::now();
            assert!(command.status()?.success());
            times.push(started.elapsed());
        }
        times.sort();
        println!(
            "{HOSTS} hosts, target {target}: {:.0?} (median of {RUNS})",
            times[RUNS / 2]
        );
    }
    Ok(())
}
