use std::process::ExitCode;

fn main() -> ExitCode {
    rsalt_thin::call::main()
}
