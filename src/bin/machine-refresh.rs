fn main() -> std::process::ExitCode {
    machine_refresh::controller_main()
}
