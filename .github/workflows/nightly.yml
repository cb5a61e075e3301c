name: Nightly

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  gate:
    uses: ./.github/workflows/gate.yml
    with:
      fresh: 30m

  page:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: ./.github/actions/rust
      - run: CHROMIUM=$(command -v google-chrome) ci/page/browser.sh

  madsim:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: ./.github/actions/rust
      - run: RUSTFLAGS='--cfg madsim' cargo run --locked -- run --engine madsim --seeds 2 pin-window leader-death partition standard
