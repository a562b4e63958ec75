//! A small fleet with a history, through every view that reads it.

use std::process::Command;

use rsalt_testkit::{Host, Ran, Site};
use serde_json::json;

use super::Typed;
use super::driver::Browser;
use crate::api::{Api, configure};

const SHOP: &str = "
shop-config:
  file.managed:
    - name: /etc/shop/shop.conf
    - source: salt://shop.conf
    - makedirs: True
shop-data:
  file.directory:
    - name: /var/lib/shop
    - makedirs: True
shop-reload:
  cmd.run:
    - name: sh /etc/reload-shop
    - onchanges: [shop-config]
";

const BROKEN_RELOAD: &str = "echo 'Checking /etc/shop/shop.conf'
echo 'shop: cannot bind 0.0.0.0:8443: address in use' >&2
exit 1";

const RELEASE: &str = "
check-databases:
  salt.function: [name: test.ping, tgt: db1]
update-web:
  salt.state: [tgt: web*, sls: shop, batch: 2, require: [check-databases]]
announce:
  salt.function: [name: test.echo, arg: [released], tgt: web1, require: [update-web]]
";

fn commit_config(site: &Site, port: u16, workers: u8) {
    let config = format!("[server]\nlisten = 0.0.0.0:{port}\nworkers = {workers}\ntimeout = 30s\n");
    site.write("salt/shop.conf", config);
    let script = "git init -q && git add . && git -c user.name=t -c user.email=t@example.com commit -qm shop";
    Ran::of(
        Command::new("sh")
            .args(["-c", script])
            .current_dir(site.path("salt")),
    )
    .ok();
}

/// `web1` to `web5` and `db1`, on which the shop is set up; `db2`, which is down; and the new `db3`.
fn shop() -> (Vec<Host>, Site) {
    let mut site = Site::new(&[]);
    let hosts = ["web1", "web2", "web3", "web4", "web5", "db1"].map(|id| {
        let host = Host::busybox();
        host.write("/etc/reload-shop", "echo 'Reloaded the shop'");
        site.add(id, &host, json!({}));
        host
    });
    site.add_entry("db2", json!({"host": "127.0.0.1", "port": 1}));
    site.write("salt/top.sls", "base: {'*': [shop]}")
        .write("salt/shop.sls", SHOP);
    commit_config(&site, 8080, 4);
    Typed::run(&site, &["*", "state.apply", "--note", "Set up the shop"]);
    site.add("db3", &hosts[5], json!({}));
    (hosts.into(), site)
}

#[test]
fn the_fleet_leads_to_a_hosts_timeline_and_to_who_changed_what() {
    let (hosts, site) = shop();
    let api = Api::of(&site);
    commit_config(&site, 8443, 8);
    hosts[2].write("/etc/reload-shop", BROKEN_RELOAD);
    let note = "CHG-1042: move to port 8443";
    let rollout = Typed::run(
        &site,
        &[
            "-L",
            "web1,web2,web3,web4,web5,db2",
            "state.apply",
            "--note",
            note,
        ],
    );
    hosts[1].sh("sed -i 's/workers = 8/workers = 2/' /etc/shop/shop.conf");
    let plan = Typed::run(
        &site,
        &["-L", "web1,web2,web4,web5,db1,db2", "state.apply", "--plan"],
    );

    let browser = Browser::logged_in(&api.url, "admin", "");
    let tiles = "1 Failed 1 Unreachable 1 Drifted 1 Change pending 1 Never checked 3 In step";
    browser.sees(".tiles", tiles);
    browser.sees("tbody", "web3 Failed Failed: shop-reload");
    browser.audit();
    browser.photograph("fleet");
    browser.click(".tile.warm");
    browser.counts("tbody tr", 1);
    browser.press("web2");
    browser.sees("main", "The host moved away from the tree. shop-config");
    browser.sees(".timeline .byline", note);
    browser.sees(".timeline .byline", "commit ");
    browser.sees(".timeline .diff", "-workers = 4 +listen = 0.0.0.0:8443");
    browser.audit();
    browser.photograph("host");

    browser.press("Changes");
    browser.fill("host", "web[12]");
    browser.fill("path", "/etc/shop");
    browser.sees(".pager", "4 changes.");
    browser.click(".fold > summary > .icon");
    browser.sees(".diff", "+workers = 8");
    browser.audit();
    browser.fill("user", "nobody");
    browser.sees("main", "No change matches");

    browser.press("Jobs");
    browser.sees("tbody", "1 failed, 1 unreachable, 4 changed");
    browser.audit();
    browser.open(&format!("jobs/{rollout}"));
    browser.sees(".result", "address in use");
    browser.photograph("job");
    browser.click("[data-host=web3]");
    browser.audit();
    browser.open(&format!("jobs/{plan}"));
    browser.sees("main", "-workers = 2 +workers = 8");
    browser.sees("main", "Cannot be undone");
    browser.audit();
    browser.emulate(1280, "dark");
    browser.photograph("plan");

    browser.click("[aria-label='Log out']");
    browser.log_in("pinger");
    for (view, text) in [
        ("fleet", "No hosts"),
        ("hosts/web2", "No changes"),
        ("changes", "No changes"),
    ] {
        browser.open(view);
        assert!(!browser.sees("main", text).contains("shop"));
    }
}

#[test]
fn an_orchestration_is_planned_applied_and_followed_to_its_failed_step() {
    let (hosts, site) = shop();
    site.write("salt/release.sls", RELEASE);
    commit_config(&site, 8443, 8);
    hosts[2].write("/etc/reload-shop", BROKEN_RELOAD);
    configure(&site);
    site.append("master", "      - '@orchestrate'\n");
    let api = Api::start(&site);

    let browser = Browser::logged_in(&api.url, "webmaster", "start");
    browser.press("Orchestration");
    browser.fill("file", "release");
    browser.press("Make a plan…");
    browser.press("Make the plan");
    browser.sees("main", "Step update-web 5 hosts");
    browser.press("Apply…");
    browser.sees("dialog", "db1 web1 web2 web3 web4 web5");
    browser.press("Apply on 6 hosts");
    browser.sees(".steps", "1 failed, 4 changed");
    let steps = browser.sees(".steps", "Skipped");
    assert!(steps.starts_with("check-databases"), "{steps}");
    browser.audit();
    browser.press("Undo…");
    browser.sees("dialog", "web1 web2 web3 web4 web5");
    browser.press("Go back");
    browser.press("Retry…");
    browser.sees("dialog .reach", "This runs on 2 hosts web3 web1");
    browser.press("Go back");
    let parent = browser.jid();
    browser.click(".steps > li:nth-child(2) a");
    browser.sees(".facts", &format!("Step of {parent}"));
    browser.sees(".result", "address in use");
}
