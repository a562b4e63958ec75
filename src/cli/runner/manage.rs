//! `manage.*`: which hosts answer a ping.

use super::Call;
use crate::cli::exit::Failure;
use crate::cli::{found, run};
use crate::library::manage::{self, Listed, Ping};
use crate::model::Outcome;

pub fn ping(mut call: Call, listed: Listed) -> Result<u8, Failure> {
    let ping = Ping::of(&call.arguments)?;
    call.site.meet_the_operator()?;
    let hosts = found(call.site.controller.choose_for_operator(&ping.target)?)?;
    let job = ping.job(hosts);
    let ended = run::quietly(&call.site.controller, job)?.hosts.into_iter();
    let answered = ended.map(|(id, host)| (id, host.outcome == Outcome::Ok));
    call.screen.print(manage::answer(listed, answered))
}
