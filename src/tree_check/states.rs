//! Checks the names and arguments of states.

use std::collections::HashSet;

use rsalt_diagnostic::{Diagnostic, Diagnostics};
use rsalt_sls::bridge::salt_has;
use rsalt_sls::{CallError, Chunk};
use rsalt_value::{Args, Value, dict};

use super::Report;
use crate::model::signatures;

/// The runtime that hosts get binds the arguments, as it would in a run. Where it cannot be
/// started, as on macOS, its list of signatures still tells what is unknown or missing.
pub fn check(
    call_runtime: impl FnOnce(&str, Args) -> Result<Value, CallError>,
    chunks: &[Chunk],
    report: &mut Report,
) -> Vec<Diagnostic> {
    let call =
        |chunk: &Chunk| dict! { "function" => chunk.function(), "arguments" => chunk.arguments() };
    let args = Args::new().arg(chunks.iter().map(call).collect::<Value>());
    match call_runtime("sys.check_states", args) {
        Ok(found) => {
            let found = found.to_vec().unwrap_or_default();
            note_needs(&found, chunks, report);
            found
                .iter()
                .filter_map(|fault| describe(fault, chunks))
                .collect()
        }
        Err(error) => {
            let mut faults = by_signature(chunks);
            faults.push(Diagnostic::warning(format!(
                "arguments were checked only for being there: {error}"
            )));
            faults.into_iter().collect()
        }
    }
}

fn note_needs(found: &[Value], chunks: &[Chunk], report: &mut Report) {
    let need = |entry: &Value| {
        let subject = entry.get("bridged")?.to_string();
        report
            .bridged
            .insert(subject.clone(), entry.get("cause")?.to_string());
        Some((
            usize::try_from(entry.get("index")?.as_u64()?).ok()?,
            subject,
        ))
    };
    let bridged = HashSet::<_>::from_iter(found.iter().filter_map(need));
    let states = chunks.iter().map(Chunk::function).enumerate();
    let native =
        states.filter(|it| !bridged.contains(it) && signatures::states().contains_key(&*it.1));
    report.native.extend(native.map(|(_, function)| function));
}

fn describe(fault: &Value, chunks: &[Chunk]) -> Option<Diagnostic> {
    let chunk = chunks.get(usize::try_from(fault.get("index")?.as_u64()?).ok()?)?;
    let message = fault.get("message")?;
    let described = if fault.get("fails")?.is_truthy() {
        Diagnostic::error(message)
    } else {
        Diagnostic::warning(message)
    };
    Some(described.at(chunk.arg_location(fault.get("argument")?.as_str().unwrap_or_default())))
}

fn by_signature(chunks: &[Chunk]) -> Diagnostics {
    let (known, mut faults) = (signatures::states(), Diagnostics::default());
    let is_salts = |name: &str| !known.contains_key(name) && salt_has("states", name);
    for chunk in chunks.iter().filter(|chunk| !is_salts(&chunk.function())) {
        let function = chunk.function();
        let fault = |message: String| Diagnostic::error(message).at(chunk.location());
        let Some(signature) = known.get(function.as_str()) else {
            faults.report(|| {
                fault(format!("The state '{function}' is not available."))
                    .suggest(&function, known.keys())
            });
            continue;
        };
        for missing in signature
            .required
            .iter()
            .filter(|name| !chunk.low.contains_key(name))
        {
            faults.report(|| fault(format!("{function} needs the argument '{missing}'")));
        }
    }
    faults
}

#[cfg(test)]
mod tests {
    use rsalt_sls::{Context, High};

    use super::*;

    #[test]
    fn without_the_runtime_the_signatures_tell() {
        let data = rsalt_yaml::load("{a: file.absnet, b: file.symlink, c: test.nop}").unwrap();
        let context = Context::default();
        let chunks = High::from_value(&context, &data)
            .unwrap()
            .lower(&context, &|_| true)
            .unwrap();
        let no_runtime = |name: &str, _| Err(CallError::Unknown(name.to_owned()));
        let faults = check(no_runtime, &chunks, &mut Report::default());
        assert_eq!(
            faults[0].hint.as_deref(),
            Some("did you mean `file.absent`?")
        );
        assert_eq!(
            faults[1].message,
            "file.symlink needs the argument 'target'"
        );
        assert_eq!(faults.len(), 3);
    }
}
