#!/usr/bin/env bash
# Times the three engines side by side, then how the default one scales. Needs `perf`.
# With `--tuned`, it times the build of ci/tune.sh in place of the plain `dist` build.
#
# Usage: ci/bench.sh [--tuned] [engines] [jobs] [memory] [growth]
set -euo pipefail
cd "$(dirname "$0")/.."

# One build holds all three engines, so all get the same compiler settings and the same training.
export RUSTFLAGS='--cfg madsim'
if [[ ${1:-} == --tuned ]]; then
    shift
    program=$(ci/tune.sh turmoil-net madsim turmoil)
else
    cargo build --locked --profile dist --bin pinfall --target-dir target/madsim
    program=target/madsim/dist/pinfall
fi
exec python3 ci/bench.py "$program" "$@"
