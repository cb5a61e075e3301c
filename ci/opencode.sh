#!/usr/bin/env bash
# Installs opencode under target/, and drives it through the real gateway, in a network namespace
# that has only loopback. Needs Linux, Node.js 20, and `ip` from iproute2.
set -euo pipefail
cd "$(dirname "$0")/.."

work=$PWD/target/opencode
npm install --prefix "$work" --silent --no-audit --no-fund opencode-ai@1.19.5
cargo test --locked --no-run --quiet
export PINFALL_TEST_OPENCODE=$work/node_modules/.bin/opencode
unshare --map-root-user --net sh -c \
    'ip link set lo up && exec cargo test --offline --test real_gateway opencode -- --ignored --nocapture'
