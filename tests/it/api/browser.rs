//! The page of jobs, in Chromium. `RSALT_SCREENSHOT=FILE` keeps the picture for the README.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine};
use rsalt_testkit::{Host, Site};
use serde_json::{Value, json};

use super::{Api, PASSWORD, curl};

const FLAGS: [&str; 9] = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--window-size=1000,900",
];

const SLS: &str = r#"
app-config:
  file.managed:
    - name: /srv/{{ grains.id }}.conf
    - contents: ['port = 8080', 'workers = 4']
health-check:
  cmd.run:
    - name: test ! -e /srv/{{ grains.id }}.broken || { cat /srv/{{ grains.id }}.broken; exit 1; }
"#;

struct Browser {
    driver: Child,
    session: String,
}

impl Browser {
    fn start(site: &Site) -> Self {
        let mut command = Command::new("chromedriver");
        command
            .arg("--port=0")
            .env("HOME", site.folder())
            .stdout(Stdio::piped());
        let mut driver = command.spawn().unwrap();
        let mut lines = BufReader::new(driver.stdout.take().unwrap()).lines();
        let port = lines.by_ref().map_while(Result::ok).find_map(|line| {
            Some(
                line.split_once("successfully on port ")?
                    .1
                    .trim_end_matches('.')
                    .to_owned(),
            )
        });
        std::thread::spawn(move || lines.count());
        let session = format!("http://127.0.0.1:{}/session", port.unwrap_or_default());
        let mut browser = Self { driver, session };
        // Chromium refuses root its sandbox.
        let as_root = rustix::process::geteuid()
            .is_root()
            .then_some("--no-sandbox");
        let options = json!({"args": Vec::from_iter(FLAGS.into_iter().chain(as_root))});
        let opened = browser.ask(
            "",
            json!({"capabilities": {"alwaysMatch": {"goog:chromeOptions": options}}}),
        );
        browser.session += &format!("/{}", opened["sessionId"].as_str().unwrap());
        browser
    }

    fn ask(&self, path: &str, body: Value) -> Value {
        let header = ["-H", "Content-Type: application/json"];
        curl(
            &format!("{}{path}", self.session),
            &header,
            Some(&body.to_string()),
        )
        .is(200)["value"]
            .take()
    }

    fn evaluate(&self, expression: &str) -> Value {
        self.ask(
            "/execute/sync",
            json!({"script": format!("return {expression}"), "args": []}),
        )
    }

    /// `action` is `click`, `clear`, or `value` to type the text.
    fn act(&self, selector: &str, action: &str, text: &str) {
        let found = self.ask(
            "/element",
            json!({"using": "css selector", "value": selector}),
        );
        let id = found
            .as_object()
            .unwrap()
            .values()
            .next()
            .unwrap()
            .as_str()
            .unwrap();
        self.ask(&format!("/element/{id}/{action}"), json!({"text": text}));
    }

    #[track_caller]
    fn wait_for(&self, wanted: &str) -> String {
        let start = Instant::now();
        loop {
            let text = self.evaluate("document.body.innerText");
            let text = text.as_str().unwrap();
            if text.contains(wanted) {
                return text.to_owned();
            }
            assert!(
                start.elapsed() < Duration::from_secs(90),
                "no {wanted:?} in:\n{text}"
            );
            std::thread::sleep(Duration::from_millis(100));
        }
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        curl(&self.session, &["-X", "DELETE"], None);
        let _ = self.driver.kill();
        let _ = self.driver.wait();
    }
}

#[test]
fn an_operator_finds_the_failed_host_and_retries_it() {
    let host = Host::debian();
    let mut site = Site::new(&[&host]);
    for id in ["web2", "web3", "web4", "web5"] {
        site.add(id, &host, json!({}));
    }
    site.add_entry("web6", json!({"host": "127.0.0.1", "port": 1}));
    site.write("salt/app.sls", SLS);
    host.write("/srv/web3.conf", "port = 80\nworkers = 4\n");
    host.write("/srv/web3.broken", "<h1 id=injected>502 Bad Gateway</h1>");
    let api = Api::of(&site);
    let job = json!({"tgt": "web*", "fun": "state.apply", "arg": ["app"], "batch": 1});
    let jid = api.submit(&api.login("admin"), job);

    let browser = Browser::start(&site);
    browser.ask("/url", json!({"url": format!("{}/app", api.url)}));
    browser.wait_for("Password");
    browser.act("[name=username]", "value", "admin");
    browser.act("[name=password]", "value", PASSWORD);
    browser.act("#login button", "click", "");
    browser.wait_for(&jid);
    browser.act("#jobs a", "click", "");
    let page = browser.wait_for(": ended");
    for text in [
        "failed (1)",
        "not-connected (1)",
        "ok (4)",
        "-port = 80\n+port = 8080",
        "<h1 id=injected>",
    ] {
        assert!(page.contains(text), "no {text:?} in:\n{page}");
    }
    assert_eq!(
        browser.evaluate("document.getElementById('injected')"),
        Value::Null
    );
    if let Some(file) = std::env::var_os("RSALT_SCREENSHOT") {
        let picture = curl(&format!("{}/screenshot", browser.session), &[], None).is(200);
        std::fs::write(
            file,
            BASE64_STANDARD
                .decode(picture["value"].as_str().unwrap())
                .unwrap(),
        )
        .unwrap();
    }

    browser.act("#filter", "value", "web");
    browser.act("#filter", "value", "2");
    assert!(!browser.wait_for("ok (1)").contains("not-connected (1)"));
    browser.act("#filter", "value", "\u{e003}");
    host.sh("rm /srv/web3.broken");
    browser.act("#retry", "click", "");
    assert!(!browser.wait_for("ok (1)").contains("failed (1)"));
}
