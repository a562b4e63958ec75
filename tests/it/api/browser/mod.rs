//! The page, in Chromium. `RSALT_SCREENSHOTS=docs` takes the manual's pictures again.

mod acting;
mod driver;
mod live;
mod logins;
mod proxy;
mod results;
mod tour;

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};

use rsalt_testkit::Site;

/// A job from the command line, whose controller is killed when this is dropped.
struct Typed {
    controller: Child,
    jid: String,
}

impl Typed {
    fn start(site: &Site, args: &[&str]) -> Self {
        let mut command = site.command();
        command.args(args).arg("--show-jid");
        let log = File::create(site.path("stderr")).unwrap();
        command.stdin(Stdio::null()).stderr(log);
        let mut controller = command.stdout(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(controller.stdout.take().unwrap()).lines();
        let mut said = lines.by_ref().map_while(Result::ok);
        let jid = said.find_map(|line| Some(line.strip_prefix("jid: ")?.to_owned()));
        std::thread::spawn(move || lines.count());
        Self {
            controller,
            jid: jid.unwrap_or_else(|| panic!("no job for {args:?}")),
        }
    }

    /// Runs a job to its end, and gives its jid.
    fn run(site: &Site, args: &[&str]) -> String {
        let mut job = Self::start(site, args);
        job.controller.wait().unwrap();
        job.jid.clone()
    }
}

impl Drop for Typed {
    fn drop(&mut self) {
        let _ = self.controller.kill();
        let _ = self.controller.wait();
    }
}
