fn main() {
    // Scenarios mostly wait, so the default of one per core would leave the machine idle.
    // `--test-threads` still overrides this.
    println!("cargo::rustc-env=RUST_TEST_THREADS=8");
    println!("cargo::rerun-if-changed=build.rs");
}
