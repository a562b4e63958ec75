//! The runners that ask the site itself: its hosts, its held connections, its tree and its Salt.

use rsalt_diagnostic::Diagnostic;
use rsalt_output::harmless;

use super::Call;
use crate::cli::exit::{self, Failure};
use crate::cli::{run, screen};
use crate::library::Refusal;
use crate::library::manage::{self, Listed};
use crate::library::upkeep::{Upkeep, UpkeepError};
use crate::model::Outcome;
use crate::serve::bridge::bundle::Bundle;
use crate::tree_check::{self, CheckOptions};

pub fn ping(mut call: Call, listed: Listed) -> Result<u8, Failure> {
    let ping = manage::ping(&call.arguments)?;
    call.site.meet_the_operator()?;
    let hosts = call.site.hosts_for(&ping.target)?;
    let job = ping.on(hosts);
    let ended = run::quietly(&call.site.controller, job)?.hosts.into_iter();
    let answered = ended.map(|(id, host)| (id, host.outcome == Outcome::Ok));
    call.screen.print(manage::answer(listed, answered))
}

pub fn keep_up(mut call: Call, work: Upkeep) -> Result<u8, Failure> {
    if call.arguments.text("tgt").is_some() {
        call.site.meet_the_operator()?;
    }
    let done = work(&call.site.controller, &call.arguments).map_err(|error| match error {
        UpkeepError::Argument(bad) => bad.into(),
        UpkeepError::Refused(Refusal::NoHosts) => call.site.no_match(),
        UpkeepError::Refused(refusal) => refusal.into(),
    })?;
    call.screen.print(done.value)?;
    Ok(if done.is_ok {
        exit::OK
    } else {
        exit::HOST_TROUBLE
    })
}

pub fn print_held(call: Call, stop: bool) -> Result<u8, Failure> {
    let held = crate::persist::held(&call.site.controller.config, stop);
    let ids = run::runtime(1)?.block_on(held).map_err(Diagnostic::error)?;
    call.screen.print(ids.into())
}

pub fn bundle(call: Call) -> Result<u8, Failure> {
    let made = Bundle::make_as_set(&call.site.controller.config).map_err(Diagnostic::error)?;
    call.screen.print(made.into())
}

pub fn check_tree(call: Call) -> Result<u8, Failure> {
    let options = CheckOptions::from_args(call.arguments.as_args())?;
    let report = tree_check::check(&call.site.controller.config, &options)?;
    match call.screen.has_format() {
        true => call.screen.print(report.to_value())?,
        false => screen::print_text(harmless(&report.to_string()).to_string())?,
    };
    match report.passed() {
        true => Ok(exit::OK),
        false => Ok(exit::BAD_INPUT),
    }
}
