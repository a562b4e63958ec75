//! `jobs.changes` and `fleet.status`.

use rsalt_output::harmless;

use super::Call;
use crate::cli::exit::Failure;
use crate::cli::run;
use crate::cli::screen::print_text;
use crate::jobs::history::note_interrupted;
use crate::library::history::{HistoryQuery, Inquiry};
use crate::model::operator;
use crate::output::{changes_as_text, fleet_as_text};

pub fn ask(mut call: Call, query: HistoryQuery) -> Result<u8, Failure> {
    let (store, user) = (call.site.open_store()?, operator());
    run::runtime(1)?.block_on(note_interrupted(&store));
    let answer = query(&Inquiry {
        store: &store,
        controller: &call.site.controller,
        arguments: &call.arguments,
        owner: None,
        is_own: &|job| job.is_by(&user),
        visible: &|hosts| hosts,
    })?;
    if call.screen.has_format() && !call.screen.wants_table() {
        return call.screen.print(answer);
    }
    let text = match answer.get("changes") {
        Some(_) => changes_as_text(&answer),
        None => fleet_as_text(&answer),
    };
    let text = harmless(&text).to_string();
    match call.screen.wants_table() {
        true => call.screen.print_own(|_| text),
        false => print_text(text),
    }
}
