#!/usr/bin/env bash
# Measures how much sooner `explore` catches hard bugs than blind chaos does. Needs Linux.
#
# Usage: ci/yardstick.sh [--half tuning] [--trials N] [--limit SECONDS] [--log FILE]
set -euo pipefail
cd "$(dirname "$0")/.."

exec python3 -B ci/planted/yardstick.py "$@"
