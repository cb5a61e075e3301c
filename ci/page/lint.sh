#!/usr/bin/env bash
# Lints and type-checks the scripts of the timeline page. Needs Node.js 20 or later.
set -euo pipefail
cd "$(dirname "$0")/../.."

npm ci --prefix ci/page --prefer-offline --no-audit --no-fund
ci/page/node_modules/.bin/eslint --config ci/page/eslint.config.js --max-warnings 0 \
    sim/core/src/report/page/web ci/page/browser.js
ci/page/node_modules/.bin/tsc --project ci/page
