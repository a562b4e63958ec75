//! `state.event`: follows the events of all jobs, whichever process runs them.

use std::io::{self, Write};
use std::time::Duration;

use rsalt_output::{Format, Style, harmless, render};
use rsalt_pattern::glob;
use rsalt_value::Dict;

use super::Call;
use crate::cli::exit::{self, Failure};
use crate::cli::screen::lost;

const POLL_EVERY: Duration = Duration::from_millis(100);

pub fn follow(mut call: Call) -> Result<u8, Failure> {
    let arguments = &call.arguments;
    let pattern = arguments.text("tagmatch").unwrap_or_else(|| "*".to_owned());
    let mut left = arguments.number("count")?.filter(|count| *count >= 0);
    let is_quiet = arguments.flag("quiet", false)?;
    let pretty = arguments
        .flag("pretty", false)?
        .then(|| Style::new(Dict::new()).with("output_indent", "pretty"));
    let store = call.site.open_store()?;
    let mut seen = store.last_event_number()?;
    log::info!("following events");
    while left != Some(0) {
        let page = store.events_after(seen, None)?.events;
        match page.last() {
            Some(last) => seen = last.number,
            None => std::thread::sleep(POLL_EVERY),
        }
        let wanted = page.iter().filter(|event| glob(&pattern, &event.tag()));
        for event in wanted.take(left.map_or(usize::MAX, |left| left as usize)) {
            left = left.map(|left| left - 1);
            let data = match &pretty {
                _ if is_quiet => continue,
                Some(style) => render(Format::Json, &event.data().into(), style),
                None => event.json(),
            };
            match writeln!(
                io::stdout(),
                "{}\t{}",
                harmless(&event.tag()),
                harmless(&data)
            ) {
                Err(error) if error.kind() == io::ErrorKind::BrokenPipe => return Ok(exit::OK),
                written => written.map_err(lost)?,
            }
        }
    }
    Ok(exit::OK)
}
