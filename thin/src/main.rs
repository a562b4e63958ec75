use std::process::ExitCode;

/// Lets Jinja bound the memory that a template takes.
#[global_allocator]
static ALLOCATOR: rsalt_sls::CountingAllocator = rsalt_sls::CountingAllocator;

fn main() -> ExitCode {
    rsalt_thin::main()
}
