//! Works Chromium as a user would, through chromedriver.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine};
use rsalt_testkit::repository;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::api::{PASSWORD, Reply, curl};

pub const TAB: &str = "\u{e004}";
pub const ENTER: &str = "\u{e007}";
pub const ESCAPE: &str = "\u{e00c}";
const SELECT_ALL_AND_ERASE: &str = "\u{e009}a\u{e000}\u{e003}";
const PATIENCE: Duration = Duration::from_secs(90);

const FLAGS: [&str; 8] = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
];

pub struct Browser {
    driver: Child,
    session: String,
    server: String,
    _home: TempDir,
}

impl Browser {
    pub fn start(server: &str) -> Self {
        let home = TempDir::new().unwrap();
        let mut command = Command::new("chromedriver");
        command.arg("--port=0").env("HOME", home.path());
        let mut driver = command.stdout(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(driver.stdout.take().unwrap()).lines();
        let port = lines.by_ref().map_while(Result::ok).find_map(|line| {
            let (_, port) = line.split_once("successfully on port ")?;
            Some(port.trim_end_matches('.').to_owned())
        });
        std::thread::spawn(move || lines.count());
        let mut browser = Self {
            driver,
            session: format!("http://127.0.0.1:{}/session", port.unwrap_or_default()),
            server: server.to_owned(),
            _home: home,
        };
        // Chromium refuses root its sandbox.
        let as_root = (rustix::process::geteuid().is_root()).then_some("--no-sandbox");
        let wanted = json!({
            "goog:chromeOptions": {"args": Vec::from_iter(FLAGS.into_iter().chain(as_root))},
            "goog:loggingPrefs": {"browser": "SEVERE"},
        });
        let opened = browser.ask("", json!({"capabilities": {"alwaysMatch": wanted}}));
        browser.session += &format!("/{}", opened["sessionId"].as_str().unwrap());
        browser.emulate(1280, "light");
        browser
    }

    /// Follows a link to `view`, and logs in there.
    pub fn logged_in(server: &str, user: &str, view: &str) -> Self {
        let browser = Self::start(server);
        browser.open(view);
        browser.log_in(user);
        browser
    }

    pub fn log_in(&self, user: &str) {
        self.fill("username", user);
        self.fill("password", PASSWORD);
        self.press("Log in");
        self.sees(".account", user);
    }

    fn send(&self, path: &str, body: Value) -> Reply {
        let (url, header) = (
            self.session.clone() + path,
            "Content-Type: application/json",
        );
        curl(&url, &["-H", header], Some(&body.to_string()))
    }

    #[track_caller]
    fn ask(&self, path: &str, body: Value) -> Value {
        self.send(path, body).is(200)["value"].take()
    }

    fn devtools(&self, command: &str, params: Value) -> Value {
        self.ask(
            "/goog/cdp/execute",
            json!({"cmd": command, "params": params}),
        )
    }

    pub fn emulate(&self, width: u32, scheme: &str) {
        let size = json!({"width": width, "height": 860, "deviceScaleFactor": 1, "mobile": false});
        self.devtools("Emulation.setDeviceMetricsOverride", size);
        let features = json!([{"name": "prefers-color-scheme", "value": scheme}]);
        self.devtools("Emulation.setEmulatedMedia", json!({"features": features}));
    }

    pub fn visit(&self, path: &str) {
        self.ask("/url", json!({"url": format!("{}{path}", self.server)}));
    }

    pub fn open(&self, view: &str) {
        self.visit(&format!("/app#/{view}"));
    }

    pub fn cookie_path(&self) -> Value {
        self.devtools("Storage.getCookies", json!({}))["cookies"][0]["path"].take()
    }

    pub fn switch_to_new_tab(&self) {
        let tab = self.ask("/window/new", json!({"type": "tab"}));
        self.ask("/window", json!({"handle": tab["handle"]}));
    }

    #[track_caller]
    pub fn evaluate(&self, expression: &str) -> Value {
        let script = format!("return {expression}");
        self.ask("/execute/sync", json!({"script": script, "args": []}))
    }

    /// The jid in the address.
    pub fn jid(&self) -> String {
        let jid = self.evaluate(r"location.hash.match(/jobs\/(\d+)/)[1]");
        jid.as_str().unwrap().to_owned()
    }

    #[track_caller]
    pub fn until<T>(&self, what: &str, attempt: impl Fn() -> Option<T>) -> T {
        let start = Instant::now();
        while start.elapsed() < PATIENCE {
            if let Some(found) = attempt() {
                return found;
            }
            std::thread::sleep(Duration::from_millis(50));
        }
        panic!("no {what} in:\n{}\n{:?}", self.text("body"), self.errors());
    }

    #[track_caller]
    pub fn wait_until(&self, expression: &str) {
        self.until(expression, || {
            (self.evaluate(expression) == true).then_some(())
        });
    }

    /// What is shown in the elements that match, with each run of white space as one space.
    pub fn text(&self, selector: &str) -> String {
        let all = format!("[...document.querySelectorAll({selector:?})]");
        let text = self.evaluate(&format!("{all}.map((it) => it.innerText).join(' ')"));
        Vec::from_iter(text.as_str().unwrap().split_whitespace()).join(" ")
    }

    /// Waits for `wanted`, and gives all the text that it is in.
    #[track_caller]
    pub fn sees(&self, selector: &str, wanted: &str) -> String {
        let attempt = || Some(self.text(selector)).filter(|text| text.contains(wanted));
        self.until(&format!("{wanted:?} at {selector}"), attempt)
    }

    #[track_caller]
    pub fn counts(&self, selector: &str, count: usize) {
        self.wait_until(&format!(
            "document.querySelectorAll({selector:?}).length == {count}"
        ));
    }

    #[track_caller]
    fn find(&self, using: &str, value: &str) -> Value {
        self.until(value, || {
            let Reply(status, mut found) =
                self.send("/element", json!({"using": using, "value": value}));
            (status == 200).then(|| found["value"].take())
        })
    }

    #[track_caller]
    fn act(&self, element: &Value, action: &str, text: &str) {
        let id = element.as_object().unwrap().values().next().unwrap();
        let path = format!("/element/{}/{action}", id.as_str().unwrap());
        self.ask(&path, json!({"text": text}));
    }

    #[track_caller]
    pub fn click(&self, selector: &str) {
        self.act(&self.find("css selector", selector), "click", "");
    }

    /// Clicks the button or link with that label, once it is on.
    #[track_caller]
    pub fn press(&self, label: &str) {
        let control = "//*[self::button or self::a or self::summary][not(@aria-disabled)]";
        let path = format!("{control}[normalize-space() = '{label}']");
        self.act(&self.find("xpath", &path), "click", "");
    }

    /// A click that lasts as long as a person's.
    pub fn click_slowly(&self, selector: &str) {
        self.evaluate(&format!(
            "document.querySelector({selector:?}).scrollIntoView({{block: 'center'}})"
        ));
        let steps = json!([
            {"type": "pointerMove", "origin": self.find("css selector", selector), "x": 0, "y": 0},
            {"type": "pointerDown", "button": 0},
            {"type": "pause", "duration": 150},
            {"type": "pointerUp", "button": 0},
        ]);
        let mouse = json!({"type": "pointer", "id": "mouse", "actions": steps});
        self.ask("/actions", json!({"actions": [mouse]}));
    }

    pub fn strike(&self, key: &str) {
        let steps = ["keyDown", "keyUp"].map(|step| json!({"type": step, "value": key}));
        let keyboard = json!({"type": "key", "id": "keyboard", "actions": steps});
        self.ask("/actions", json!({"actions": [keyboard]}));
    }

    #[track_caller]
    pub fn fill(&self, name: &str, text: &str) {
        let field = self.find("css selector", &format!("[name={name}]"));
        self.act(&field, "value", &format!("{SELECT_ALL_AND_ERASE}{text}"));
    }

    /// Whether the top of the element is on the screen.
    pub fn has_in_view(&self, selector: &str) -> bool {
        let top = format!("document.querySelector({selector:?}).getBoundingClientRect().top");
        self.evaluate(&format!("{top} >= 0 && {top} < innerHeight - 40")) == true
    }

    /// Uncaught exceptions and breaches of the content security policy, since the last call.
    fn errors(&self) -> Vec<Value> {
        let log = self.ask("/se/log", json!({"type": "browser"}));
        let entries = log.as_array().into_iter().flatten();
        entries
            .filter(|it| it["source"] != "network")
            .cloned()
            .collect()
    }

    /// Checks what is on the screen in both themes, wide and narrow.
    #[track_caller]
    pub fn audit(&self) {
        self.counts(".empty[role=status]", 0);
        for (width, scheme) in [
            (390, "dark"),
            (390, "light"),
            (1280, "dark"),
            (1280, "light"),
        ] {
            self.emulate(width, scheme);
            let faults = self.evaluate(&format!("(() => {{ {} }})()", include_str!("audit.js")));
            assert_eq!(faults, json!([]), "at {width} px, {scheme}");
        }
    }

    pub fn photograph(&self, name: &str) {
        if let Some(folder) = std::env::var_os("RSALT_SCREENSHOTS") {
            self.counts(".empty[role=status]", 0);
            self.evaluate("scrollTo(0, 0)");
            let picture = self.devtools("Page.captureScreenshot", json!({}));
            let bytes = BASE64_STANDARD.decode(picture["data"].as_str().unwrap());
            let file = repository().join(folder).join(format!("page-{name}.png"));
            std::fs::write(file, bytes.unwrap()).unwrap();
        }
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        let errors = (!std::thread::panicking()).then(|| self.errors());
        curl(&self.session, &["-X", "DELETE"], None);
        let _ = self.driver.kill();
        let _ = self.driver.wait();
        assert_eq!(
            errors.unwrap_or_default(),
            [Value::Null; 0],
            "on the console"
        );
    }
}
