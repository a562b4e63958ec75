//! A tour on two pretend hosts: `scripts/demo`.
//!
//! The hosts are SSH servers on loopback, inside this program. Each is a folder in one temporary
//! folder, and nothing is written outside it. All else is the code that real hosts get.

mod server;

use std::error::Error;
use std::fs;
use std::path::Path;
use std::process::ExitCode;

use russh::keys::ssh_key::LineEnding;
use russh::keys::{Algorithm, PrivateKey};
use serde_json::json;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const PROGRAM: &str = "rsalt-ssh";
const HOSTS: [&str; 2] = ["web1", "web2"];
const TOUR: [(&str, &[&str]); 7] = [
    (
        "Ping each host. The first call uploads the runtime.",
        &["*", "test.ping"],
    ),
    ("Run a plain shell command.", &["*", "-r", "uname -sm"]),
    (
        "See what the states would change. A change that hosts share is shown once.",
        &["*", "state.apply", "--plan", "--jid", "owner"],
    ),
    (
        "Apply just that, one host at a time.",
        &[
            "--apply-plan",
            "owner",
            "-b",
            "1",
            "--jid",
            "change",
            "--state-output",
            "terse",
        ],
    ),
    ("Look at the file.", &["web1", "-r", "cat motd"]),
    (
        "Take the change back.",
        &["--undo", "change", "--state-output", "terse"],
    ),
    ("It is as it was.", &["web1", "-r", "cat motd"]),
];

const TREE: [(&str, &str); 5] = [
    ("pillar/top.sls", "base:\n  '*': [site]\n"),
    ("pillar/site.sls", "owner: the operations team\n"),
    ("salt/top.sls", "base:\n  'web*': [motd]\n"),
    (
        "salt/motd.jinja",
        "Welcome to {{ grains.id }}.\nIt is run by {{ pillar.owner }}.\n",
    ),
    (
        "salt/motd.sls",
        "\
message of the day:
  file.managed:
    - name: {{ grains.motd_file | tojson }}
    - source: salt://motd.jinja
    - template: jinja
",
    ),
];

fn main() -> Result<ExitCode> {
    // Each step of the tour is this program again, under the real one's name.
    if std::env::args_os()
        .next()
        .is_some_and(|name| name == PROGRAM)
    {
        return Ok(rsalt_ssh::cli::main());
    }
    let folder = tempfile::Builder::new().prefix("rsalt-demo-").tempdir()?;
    tokio::runtime::Runtime::new()?.block_on(async {
        set_up(folder.path()).await?;
        for (about, arguments) in TOUR {
            run(folder.path(), about, arguments).await?;
        }
        Ok(ExitCode::SUCCESS)
    })
}

async fn set_up(site: &Path) -> Result<()> {
    for folder in ["salt", "pillar"] {
        fs::create_dir(site.join(folder))?;
    }
    for (name, text) in TREE {
        fs::write(site.join(name), text)?;
    }
    let key = PrivateKey::random(&mut rand::rng(), Algorithm::Ed25519)?;
    key.write_openssh_file(site.join("key"), LineEnding::LF)?;

    let mut roster = json!({});
    let mut known_hosts = String::new();
    for id in HOSTS {
        let home = site.join(id);
        fs::create_dir(&home)?;
        fs::write(
            home.join("motd"),
            format!("Welcome to {id}.\nIt is run by nobody.\n"),
        )?;
        let (port, host_key) = server::start(home.clone(), key.public_key().clone()).await?;
        known_hosts += &format!("[127.0.0.1]:{port} {}\n", host_key.to_openssh()?);
        roster[id] = json!({
            "host": "127.0.0.1",
            "port": port,
            "priv": site.join("key"),
            "thin_dir": home.join("thin"),
            "state_dir": home.join("state"),
            "grains": {"motd_file": home.join("motd")},
        });
    }
    let master = json!({
        "root_dir": site,
        "file_roots": {"base": [site.join("salt")]},
        "pillar_roots": {"base": [site.join("pillar")]},
        "known_hosts_file": site.join("known_hosts"),
        "ssh_config_file": site.join("ssh_config"),
    });
    fs::write(site.join("ssh_config"), "")?;
    fs::write(site.join("known_hosts"), known_hosts)?;
    fs::write(site.join("roster"), format!("{roster:#}"))?;
    Ok(fs::write(site.join("master"), format!("{master:#}"))?)
}

async fn run(site: &Path, about: &str, arguments: &[&str]) -> Result<()> {
    let quote = |word: &&str| {
        if word.contains(['*', ' ']) {
            format!("'{word}'")
        } else {
            word.to_string()
        }
    };
    println!(
        "\n# {about}\n$ {PROGRAM} {}",
        Vec::from_iter(arguments.iter().map(quote)).join(" ")
    );
    let mut command = tokio::process::Command::new(std::env::current_exe()?);
    command
        .arg0(PROGRAM)
        .arg("-c")
        .arg(site)
        .args(arguments)
        .current_dir(site);
    // The user's own Saltfile, agent and settings play no part.
    let kept = std::env::vars_os()
        .filter(|(name, _)| ["PATH", "TERM", "NO_COLOR"].iter().any(|kept| name == kept));
    let status = command
        .env_clear()
        .envs(kept)
        .env("HOME", site)
        .env("TMPDIR", site)
        .status()
        .await?;
    if status.success() {
        Ok(())
    } else {
        Err(format!("{PROGRAM} failed: {status}").into())
    }
}
