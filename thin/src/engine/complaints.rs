//! What is said of a state that names an unknown function or argument.

use rsalt_diagnostic::{Diagnostic, closest_name};
use rsalt_sls::compile::Chunk;
use rsalt_sls::signatures::COMMON_ARGUMENTS;

use crate::define::Signature;
use crate::prelude::*;

const ORDERING: &str = "listen listen_in onchanges onchanges_any onchanges_in onfail onfail_all \
    onfail_any onfail_in order prereq prereq_in require require_any require_in watch watch_any \
    watch_in";

pub fn missing(chunk: &Chunk, function: &str, reason: &str) -> Error {
    let mut comment = match chunk.sls.as_str() {
        "" => format!("Specified state '{function}' was not found\n"),
        sls => format!("State '{function}' was not found in SLS '{sls}'\nReason: {reason}\n"),
    };
    if let Some(location) = chunk.location() {
        comment += &format!("It is named at {}:{}\n", location.file, location.line);
    }
    if let Some(known) = closest_name(function, crate::states::all().map(|(name, _)| name)) {
        comment += &format!("Did you mean '{known}'?\n");
    }
    Error::new(comment)
}

pub fn warn_of_strays(host: &Host, chunk: &Chunk, warnings: Vec<(String, String)>) {
    for (argument, warning) in warnings {
        if host
            .job()
            .stray_warnings
            .lock()
            .insert((chunk.sls.clone(), warning.clone()))
        {
            host.warn(
                Diagnostic::warning(warning)
                    .at(chunk.arg_location(&argument))
                    .summary(),
            );
        }
    }
}

/// A warning for each argument that looks like one of the engine's, such as `requires`.
pub fn misspelt_keywords(
    callee: &str,
    signature: &'static Signature,
    args: &Args,
) -> Vec<(String, String)> {
    let warning = |key: &String| {
        let meant = closest_name(key, ORDERING.split(' ').chain(COMMON_ARGUMENTS))?;
        Some((
            key.clone(),
            format!("{callee} has no argument '{key}'. Did you mean '{meant}'?"),
        ))
    };
    args.named
        .keys()
        .filter(|key| !signature.knows(key))
        .filter_map(warning)
        .collect()
}
