//! Records twin-host cases, and shows our side of them.

use std::env;
use std::process::ExitCode;

use rsalt_testkit::twin::CaseName;

const USAGE: &str = "\
Usage: twin record|show [FILTER]

Takes the cases in tests/cases whose name contains FILTER.
  record  ask salt-ssh, for each case whose answers are missing or older than the case
  show    print what target/debug/rsalt-ssh (or the one in $RSALT_BIN_DIR) answers";

fn main() -> ExitCode {
    let action = match env::args().nth(1).as_deref() {
        Some("record") => CaseName::record,
        Some("show") => CaseName::show,
        _ => {
            eprintln!("{USAGE}");
            return ExitCode::from(2);
        }
    };
    let filter = env::args().nth(2).unwrap_or_default();
    let mut cases = CaseName::all();
    cases.retain(|case| case.to_string().contains(&filter));
    if cases.is_empty() {
        eprintln!("twin: no case matches");
        return ExitCode::from(2);
    }
    for case in cases {
        eprintln!("{case}");
        if let Err(fault) = action(&case) {
            eprintln!("{fault}");
            return ExitCode::FAILURE;
        }
    }
    ExitCode::SUCCESS
}
