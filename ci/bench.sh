#!/usr/bin/env bash
# Times the three engines side by side, then how the default one scales. Needs `perf`.
#
# Usage: ci/bench.sh [engines] [jobs] [memory] [growth]
set -euo pipefail
cd "$(dirname "$0")/.."

# One build holds all three engines, so all get the same compiler settings.
RUSTFLAGS='--cfg madsim' cargo build --locked --release --bin pinfall --target-dir target/madsim
exec python3 ci/bench.py target/madsim/release/pinfall "$@"
