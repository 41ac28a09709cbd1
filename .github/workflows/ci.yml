name: CI

on:
  push:
    branches: [main]
  pull_request:
  schedule:
    - cron: "17 4 * * 1"
  workflow_dispatch:

permissions:
  contents: read

env:
  CARGO_TERM_COLOR: always

jobs:
  pinned:
    name: Lints and tests on the pinned Rust
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
      - run: sudo apt-get update && sudo apt-get install --yes libopenmpi-dev openmpi-bin libclang-dev
      - run: rustup toolchain install
      - run: .ci/run

  # A release that would break users' builds shows here up to twelve weeks before it reaches them.
  channels:
    name: Tests on ${{ matrix.channel }}
    runs-on: ubuntu-latest
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        channel: [stable, beta, nightly]
    # A change should not be held up by that day's nightly.
    continue-on-error: ${{ matrix.channel == 'nightly' && github.event_name != 'schedule' }}
    env:
      RUSTUP_TOOLCHAIN: ${{ matrix.channel }}
    steps:
      - uses: actions/checkout@v4
      - run: sudo apt-get update && sudo apt-get install --yes libopenmpi-dev openmpi-bin libclang-dev
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --component rust-src,clippy
      - run: cargo xtask test
