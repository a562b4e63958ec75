//! Each case in `tests/cases` as a test of its own. They need root and `scripts/setup`.

use std::process::ExitCode;

use libtest_mimic::{Arguments, Trial};
use rsalt_testkit::twin::CaseName;

fn main() -> ExitCode {
    let mut arguments = Arguments::from_args();
    // A case mostly waits for its host.
    arguments.test_threads.get_or_insert(4);
    let cases = CaseName::all().into_iter();
    let trials = cases.map(|case| Trial::test(case.to_string(), move || Ok(case.run()?)));
    libtest_mimic::run(&arguments, trials.collect()).exit_code()
}
