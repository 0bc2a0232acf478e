name: test

on:
  push:
    branches: [main]
  pull_request:
  schedule:
    - cron: "17 4 * * 1"
  workflow_call:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/cache@v4
        with:
          path: .tools
          key: tools-${{ runner.arch }}-${{ hashFiles('hack/tools', 'hack/capi/**', 'hack/etcd/**') }}
      - name: Use the oldest Rust that Cargo.toml allows
        run: rustup default "$(sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml)"
      - name: Allow the user namespace in which the install tests run the controller
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: .ci/run
      - run: PATH=$PWD/.tools/bin:$PATH cargo deny check advisories
      - if: failure()
        uses: actions/upload-artifact@v4
        with:
          name: bed-failures
          path: target/bed-failures

  # Enough schedules of MachineDeployments for the check that they reach each fault, write and ending.
  simulate:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: hack/simulate 30000

  image:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: docker build --file Containerfile --tag machine-refresh .
      - run: docker run --rm --read-only --cap-drop=ALL --network=none machine-refresh --version
