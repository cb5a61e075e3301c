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

other_engines() {
    local madsim=target/madsim/debug/pinfall
    target/debug/pinfall run --engine turmoil --seeds 2 pin-window leader-death partition standard
    "$madsim" run --engine madsim --seeds 2 pin-window leader-death partition standard
}

# Nothing is built twice here, so incremental state would only cost time.
export CARGO_INCREMENTAL=0

step install_tools

# madsim needs a build of its own. Unoptimised and at the lowest priority, it fills idle moments.
RUSTFLAGS='--cfg madsim' nice -n 19 cargo build --locked --quiet --bin pinfall \
    --target-dir target/madsim --config profile.dev.opt-level=0 \
    --config 'profile.dev.package."*".opt-level=0' &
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
step wait "$madsim_build"
step other_engines
