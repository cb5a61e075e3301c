#!/usr/bin/env bash
# Uses the timeline page in headless Chromium, and leaves screenshots in target/page.
#
# Needs Node.js 20 or later, and `chromium` on the PATH or in CHROMIUM. PINFALL names a program that
# is already built.
set -euo pipefail
cd "$(dirname "$0")/../.."

if [[ -z ${PINFALL-} ]]; then
    cargo build --release --locked -p pinfall
fi
PINFALL=$(realpath "${PINFALL:-target/release/pinfall}")
CHROMIUM=${CHROMIUM:-$(command -v chromium)}
export PINFALL CHROMIUM

npm ci --prefix ci/page --prefer-offline --no-audit --no-fund
mkdir -p target/page
cd target/page
node ../../ci/page/browser.js
