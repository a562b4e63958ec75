//! `rsalt-api`, through real HTTP clients.

mod access;
mod browser;
mod clients;
mod cluster;
mod history;
mod jobs;
mod orchestration;
mod output;
mod plans;
mod rollouts;
mod servers;
mod steering;
mod targets;
mod views;

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use rsalt_testkit::{Ran, Site, program};
use serde_json::{Value, json};

const PASSWORD: &str = "correct horse";

const SETTINGS: &str = "
rest_cherrypy: {port: 0}
netapi_enable_clients: [local, local_async, local_batch, runner, ssh]
ssh_retries: 0
external_auth:
  file:
    ^filename: htpasswd
    ^filetype: htpasswd
    admin: ['.*', '@runner', '@hosts']
    pinger: [test.ping]
    webmaster:
      - 'web*': [test.*, {cmd.run: {args: [uptime]}}, {grains.get: {args: []}}]
";

struct Api {
    process: Child,
    url: String,
}

/// A status and a body. A body that is not JSON is a string.
#[derive(Debug)]
struct Reply(u16, Value);

impl Reply {
    #[track_caller]
    fn is(self, status: u16) -> Value {
        assert_eq!(self.0, status, "{}", self.1);
        self.1
    }
}

fn configure(site: &Site) {
    let mut hash = Command::new("openssl");
    hash.args(["passwd", "-6", "-stdin"]);
    let hash = Ran::with_input(&mut hash, PASSWORD.as_bytes()).ok().stdout;
    let users = ["admin", "pinger", "webmaster"].map(|user| format!("{user}:{hash}"));
    site.write("htpasswd", users.concat())
        .append("master", SETTINGS);
}

fn curl(url: &str, options: &[&str], body: Option<&str>) -> Reply {
    let mut command = Command::new("curl");
    command.args([
        "-sS",
        "--noproxy",
        "*",
        "-m",
        "120",
        "-w",
        "\n%{http_code}",
        url,
    ]);
    command.args(options);
    command.args(body.map(|_| ["--data-binary", "@-"]).iter().flatten());
    let output = Ran::with_input(&mut command, body.unwrap_or_default().as_bytes());
    let (text, status) = output.stdout.rsplit_once('\n').unwrap();
    let body = serde_json::from_str(text).unwrap_or_else(|_| text.into());
    Reply(status.parse().unwrap(), body)
}

impl Api {
    fn of(site: &Site) -> Self {
        configure(site);
        Self::start(site)
    }

    fn start(site: &Site) -> Self {
        let mut command = site.command_for(program("rsalt-api"));
        let mut process = command.stderr(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(process.stderr.take().unwrap()).lines();
        let mut said = Vec::new();
        let url = lines.by_ref().map_while(Result::ok).find_map(|line| {
            said.push(line.clone());
            Some(line.strip_prefix("rsalt-api listens on ")?.to_owned())
        });
        std::thread::spawn(move || lines.count());
        let api = Self {
            process,
            url: url.unwrap_or_default(),
        };
        assert!(!api.url.is_empty(), "{said:?}");
        api
    }

    fn send(&self, token: &str, path: &str, headers: &[&str], body: Option<&str>) -> Reply {
        let token = format!("X-Auth-Token: {token}");
        let headers = headers.iter().copied().chain([&*token]);
        let options = Vec::from_iter(headers.flat_map(|header| ["-H", header]));
        curl(&format!("{}{path}", self.url), &options, body)
    }

    fn get(&self, token: &str, path: &str) -> Reply {
        self.send(token, path, &[], None)
    }

    fn post(&self, token: &str, path: &str, body: Value) -> Reply {
        self.send(
            token,
            path,
            &["Content-Type: application/json"],
            Some(&body.to_string()),
        )
    }

    fn try_login(&self, user: &str, password: &str) -> Reply {
        self.post(
            "",
            "/login",
            json!({"username": user, "password": password, "eauth": "file"}),
        )
    }

    fn login(&self, user: &str) -> String {
        let reply = self.try_login(user, PASSWORD).is(200);
        reply["return"][0]["token"].as_str().unwrap().to_owned()
    }

    fn submit(&self, token: &str, job: Value) -> String {
        let started = self.post(token, "/jobs", job).is(202);
        started["jid"].as_str().unwrap().to_owned()
    }

    /// Waits for the job's end, and gives its events, each with its `id`.
    fn events(&self, token: &str, jid: &str, headers: &[&str]) -> Vec<Value> {
        let stream = self
            .send(token, &format!("/jobs/{jid}/events"), headers, None)
            .is(200);
        let event = |block: &str| {
            let field = |name| block.lines().find_map(|line| line.strip_prefix(name));
            let mut event: Value = serde_json::from_str(field("data: ")?).unwrap();
            event["id"] = field("id: ")?.into();
            Some(event)
        };
        stream
            .as_str()
            .unwrap()
            .split("\n\n")
            .filter_map(event)
            .collect()
    }

    /// Waits for the job's end, and gives each host's outcome.
    fn outcomes(&self, token: &str, jid: &str) -> Value {
        let events = self.events(token, jid, &[]).into_iter();
        let returns = events.filter(|event| event["tag"].as_str().unwrap().contains("/ret/"));
        let entry = |data: &Value| {
            (
                data["id"].as_str().unwrap().to_owned(),
                data["outcome"].clone(),
            )
        };
        returns.map(|event| entry(&event["data"])).collect()
    }
}

impl Drop for Api {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
