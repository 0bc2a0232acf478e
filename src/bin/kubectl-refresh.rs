fn main() -> std::process::ExitCode {
    machine_refresh::plugin_main()
}
