#!/usr/bin/env bash
# Everything a change must pass. Installs the linters that are missing; needs Python 3.11 and Node.js 20.
set -euo pipefail
cd "$(dirname "$0")/.."

step() {
    printf '\n== [%ds] %s\n' "$SECONDS" "$*" >&2
    "$@"
}

install_tools() {
    cargo fmt --version || rustup component add rustfmt
    cargo clippy --version || rustup component add clippy
    if ! command -v shellcheck || ! command -v ip; then
        local as_root=()
        ((EUID == 0)) || as_root=(sudo)
        "${as_root[@]}" apt-get update -qq
        "${as_root[@]}" apt-get install -y -qq shellcheck iproute2
    fi
    cargo fetch --locked
}

# Nothing is built twice here, so incremental state would only cost time.
export CARGO_INCREMENTAL=0

step install_tools

# madsim needs a build of its own. Unoptimised and at the lowest priority, it fills idle moments.
on_madsim=(env RUSTFLAGS='--cfg madsim' cargo test --locked --quiet --package pinfall-core --lib
    --target-dir target/madsim --config profile.dev.opt-level=0)
nice -n 19 "${on_madsim[@]}" --no-run &
madsim_build=$!
trap 'kill "$madsim_build" 2>/dev/null || true' EXIT

step cargo fmt --check
step shellcheck .ci/run ci/*.sh ci/*/*.sh ci/slurm/*.sbatch
step ci/clients.sh lint
step ci/page/lint.sh
step cargo clippy --locked --all-targets -- -D warnings
# Alone, the seam is built as production has it.
step cargo clippy --locked --package pinfall-seam -- -D warnings
step cargo test --locked
# The tests' build is optimised enough for these, and a release build would take minutes more.
step target/debug/pinfall gate
step ci/real.sh target/debug/pinfall target/debug/pinfall-gateway
step ci/opencode.sh
step ci/tutorial.sh
step target/debug/pinfall run --engine turmoil --seeds 2 pin-window leader-death partition standard
step wait "$madsim_build"
step "${on_madsim[@]}" engine::conformance
