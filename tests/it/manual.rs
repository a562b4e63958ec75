//! The manual's commands work, and its links lead somewhere.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use rsalt_testkit::{Host, Kind, Ran, Site, client_key, program, repository};

const BAD_USAGE: i32 = 64;

fn pages() -> Vec<(PathBuf, String)> {
    let docs = fs::read_dir(repository().join("docs"))
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let all = docs.chain(["README.md", "ARCHITECTURE.md"].map(|name| repository().join(name)));
    let pages = all.filter(|path| path.extension().is_some_and(|ending| ending == "md"));
    pages
        .map(|path| (path.clone(), fs::read_to_string(path).unwrap()))
        .collect()
}

fn blocks<'a>(page: &'a str, language: &'a str) -> impl Iterator<Item = &'a str> {
    let fenced = page.split("```").skip(1).step_by(2);
    fenced.filter_map(move |block| block.strip_prefix(language)?.strip_prefix('\n'))
}

/// `wrapper` goes before `sh`. The programs are on the `PATH`, and the site is home.
fn shell(site: &Site, wrapper: &[&str], script: &str) -> Ran {
    let programs = program("rsalt-ssh").with_file_name("");
    let mut command = Command::new("env");
    command.args(wrapper).args(["sh", "-ec", script]);
    command
        .env_clear()
        .env("PATH", format!("{}:/usr/bin:/bin", programs.display()))
        .env("HOME", site.folder())
        .env("SALT_CONFIG_DIR", site.folder());
    Ran::of(command.current_dir(site.folder()))
}

#[test]
fn the_first_steps_lead_to_a_managed_host() {
    let (web, db) = (
        Host::debian(),
        Host::builder(Kind::Debian).name("db1").start(),
    );
    let site = Site::new(&[&web, &db]);
    site.write(
        "master.d/own.conf",
        format!("root_dir: {}", site.folder().display()),
    );
    fs::copy(client_key(), site.path(".ssh/id_ed25519")).unwrap();
    let page = fs::read_to_string(repository().join("docs/first-steps.md")).unwrap();
    for block in blocks(&page, "yaml") {
        let (name, text) = block.strip_prefix("# ").unwrap().split_once('\n').unwrap();
        let text = text
            .replace("192.0.2.11", &format!("127.0.0.1, port: {}", web.port()))
            .replace("192.0.2.21", &format!("127.0.0.1, port: {}", db.port()));
        assert!(!text.contains("192.0.2."), "{text}");
        site.write(name, text);
    }
    shell(&site, &[], &String::from_iter(blocks(&page, "sh"))).ok();
    assert_eq!(
        web.read("/etc/shop/shop.conf"),
        "host = web1\nport = 8080\n"
    );
    db.sh("test ! -e /etc/shop");
}

#[test]
fn every_command_in_the_manual_is_understood() {
    let site = Site::new(&[]);
    site.append(
        "master",
        "ssh_retries: 0\nbridge_controller_python: /bin/false\n",
    );
    let mut count = 0;
    for (path, page) in pages() {
        let lines = blocks(&page, "sh").flat_map(str::lines);
        for line in lines.filter(|line| line.starts_with("rsalt-")) {
            let command = line.split(" > ").next().unwrap();
            // With no network at all, an example's address leads nowhere.
            let ran = shell(&site, &["unshare", "--net"], command);
            assert!(ran.code < BAD_USAGE, "{}: {line}: {ran}", path.display());
            count += 1;
        }
    }
    assert!(count > 30, "only {count} commands were found");
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    for (path, page) in pages() {
        let links = page
            .split("](")
            .skip(1)
            .filter_map(|rest| Some(rest.split_once(')')?.0));
        for link in links.filter(|link| !link.contains("://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = match file {
                "" => fs::read(&path),
                _ => fs::read(path.with_file_name(file)),
            };
            let target =
                target.unwrap_or_else(|error| panic!("{}: {link}: {error}", path.display()));
            let text = String::from_utf8_lossy(&target)
                .to_lowercase()
                .replace([',', '\''], "")
                .replace(' ', "-");
            assert!(
                anchor.is_empty() || text.contains(&format!("#-{anchor}\n")),
                "{}: {link}",
                path.display()
            );
        }
    }
}
