name: Pull request

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - uses: ./.github/actions/rust
      - run: .ci/run
      - name: Show the gate's summary
        if: ${{ !cancelled() && hashFiles('pinfall-gate/summary.md') != '' }}
        run: cat pinfall-gate/summary.md >>"$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        if: failure()
        with:
          name: pinfall-gate
          path: pinfall-gate
          if-no-files-found: ignore
