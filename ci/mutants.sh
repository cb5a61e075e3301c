#!/usr/bin/env bash
# Plants bugs that nobody chose in the gateway's five parts, and counts those that the scenarios catch.
#
# Usage: ci/mutants.sh SEED [--sample N] [--list]
set -euo pipefail
cd "$(dirname "$0")/.."

cargo mutants --version >/dev/null 2>&1 || cargo install --locked cargo-mutants --version 27.1.0
exec python3 ci/mutants.py "$@"
