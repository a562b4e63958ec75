/// Lets Jinja bound the memory that a template takes.
#[global_allocator]
static ALLOCATOR: rsalt_sls::CountingAllocator = rsalt_sls::CountingAllocator;

fn main() -> std::process::ExitCode {
    rsalt_ssh::cli::copy::main()
}
