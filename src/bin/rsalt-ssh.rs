fn main() -> std::process::ExitCode {
    rsalt_ssh::cli::main()
}
