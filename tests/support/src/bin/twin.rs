//! Runs and records twin-host cases.

use std::env;
use std::process::ExitCode;

use rsalt_testkit::twin::{CaseName, for_each};

const USAGE: &str = "\
Usage: twin run|record|show [FILTER]...

Takes the cases in tests/cases whose name contains a FILTER.
  run     compare target/debug/rsalt-ssh (or the one in $RSALT_BIN_DIR) with Salt's recorded answers
  record  ask salt-ssh, for each case whose answers are missing or older than the case
  show    print what rsalt-ssh answers";

fn main() -> ExitCode {
    let args: Vec<String> = env::args().skip(1).collect();
    let (action, at_once): (fn(&CaseName) -> _, _) = match args.first().map(String::as_str) {
        Some("run") => (CaseName::run, 3),
        Some("record") => (CaseName::record, 2),
        Some("show") => (CaseName::show, 1),
        _ => {
            eprintln!("{USAGE}");
            return ExitCode::from(2);
        }
    };
    let cases = CaseName::matching(&args[1..]);
    if cases.is_empty() {
        eprintln!("twin: no case matches");
        return ExitCode::from(2);
    }
    let failed = for_each(&cases, at_once, action);
    eprintln!("{} of {} cases failed", failed.len(), cases.len());
    ExitCode::from(u8::from(!failed.is_empty()))
}
