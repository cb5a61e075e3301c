#!/usr/bin/env bash
# Plants bugs that nobody chose in the gateway's five parts, and counts those that the invariants catch.
#
# Usage: ci/mutants.sh SEED [--sample N] [--runs N] [--jobs N]
set -euo pipefail
cd "$(dirname "$0")/.."

cargo mutants --version >/dev/null 2>&1 || cargo install --locked cargo-mutants --version 27.1.0
exec python3 -B ci/planted/mutants.py "$@"
