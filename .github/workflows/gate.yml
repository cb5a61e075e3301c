name: Exhaustive gate, in shards

on:
  workflow_call:
    inputs:
      fresh:
        description: How long each shard explores
        type: string
        required: true

permissions:
  contents: read

jobs:
  # Once, because `merge` refuses shards of different builds.
  build:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: ./.github/actions/rust
      - run: cargo build --release --locked -p pinfall
      - uses: actions/upload-artifact@v4
        with:
          name: pinfall
          path: target/release/pinfall

  shard:
    needs: build
    runs-on: ubuntu-latest
    timeout-minutes: 120
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4]
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: pinfall
      - run: |
          chmod +x pinfall
          exec ./pinfall gate --exhaustive --for "$FRESH" --shard "$SHARD"
        env:
          FRESH: ${{ inputs.fresh }}
          SHARD: ${{ matrix.shard }}/${{ strategy.job-total }}
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: shard-${{ matrix.shard }}
          path: pinfall-gate

  merge:
    needs: [build, shard]
    if: ${{ !cancelled() && needs.build.result == 'success' }}
    runs-on: ubuntu-latest
    timeout-minutes: 10
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: pinfall
      - uses: actions/download-artifact@v4
        with:
          pattern: shard-*
          path: pinfall-gate
          merge-multiple: true
      - run: |
          chmod +x pinfall
          ./pinfall merge pinfall-gate/report-*.json --summary "$GITHUB_STEP_SUMMARY" \
            --json pinfall-gate/report.json --junit pinfall-gate/junit.xml
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: pinfall-gate
          path: pinfall-gate
