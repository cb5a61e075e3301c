#!/usr/bin/env bash
# Prints how many of the gateway's lines a campaign reaches, and which it never does.
#
# Needs the llvm-cov and llvm-profdata of rustc's LLVM: from `rustup component add llvm-tools`, or named by
# LLVM_COV and LLVM_PROFDATA.
# Usage: ci/coverage.sh [COMMAND...]   (of pinfall; default: run)
set -euo pipefail
cd "$(dirname "$0")/.."

cargo llvm-cov --version >/dev/null 2>&1 || cargo install --locked cargo-llvm-cov --version 0.8.5

# Simulation replaces the gateway's real surroundings and its command line.
unsimulated='/(sim|seam|examples)/|system/src/(cli|env/real|main)'
status=0
cargo llvm-cov clean --workspace --release
cargo llvm-cov run --locked --release --no-report --package pinfall --bin pinfall -- "${@:-run}" || status=$?
report=(cargo llvm-cov report --release --package pinfall-gateway --ignore-filename-regex "$unsimulated")
"${report[@]}" --html
"${report[@]}" --show-missing-lines
exit "$status"
