#!/usr/bin/env bash
# Everything a change must pass. Installs rustfmt, clippy and shellcheck if they are missing.
set -euo pipefail
cd "$(dirname "$0")/.."

step() {
    printf '\n== [%ds] %s\n' "$SECONDS" "$*" >&2
    "$@"
}

install_tools() {
    cargo fmt --version || rustup component add rustfmt
    cargo clippy --version || rustup component add clippy
    if ! command -v shellcheck; then
        local as_root=()
        ((EUID == 0)) || as_root=(sudo)
        "${as_root[@]}" apt-get update -qq
        "${as_root[@]}" apt-get install -y -qq shellcheck
    fi
}

# What a newcomer types first must run the built-in scenarios, and say that they pass.
first_run() {
    local summary
    summary=$(mktemp)
    cargo run --release --locked | tee "$summary"
    if ! grep -Eq '^pass\b' "$summary"; then
        echo "cargo run --release printed no passing summary" >&2
        return 1
    fi
}

# Nothing is built twice here, so incremental state would only cost time.
export CARGO_INCREMENTAL=0

step install_tools
step cargo fmt --check
step shellcheck .ci/run ci/*.sh
step cargo clippy --locked --all-targets -- -D warnings
step cargo test --locked
step first_run
