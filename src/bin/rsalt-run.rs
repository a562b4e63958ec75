fn main() -> std::process::ExitCode {
    rsalt_ssh::cli::runner::main()
}
