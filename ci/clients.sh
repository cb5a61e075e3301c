#!/usr/bin/env bash
# Installs published packages under target/, by version, and puts them under test. Needs Python 3.11
# and Node.js 20. PINFALL names a built program, or else Cargo builds one.
#
#   ci/clients.sh          drives and sweeps a bot written with each of aiogram, python-telegram-bot and grammY
#   ci/clients.sh losses   finds the reported losses of tinydb, lowdb, nedb and PicklePersistence
#   ci/clients.sh speed    times those bots in virtual time, and `crash` on SQLite
#   ci/clients.sh lint     only the linters and type checkers, without the Python packages
set -euo pipefail
pinfall=${PINFALL:+$(realpath "$PINFALL")}
cd "$(dirname "$0")/.."

work=$PWD/target/clients
python_sources=(ci/*.py ci/clients ci/planted ci/published ci/real examples/bot sim/tests/programs)
export RUFF_CACHE_DIR=$work/ruff MYPY_CACHE_DIR=$work/mypy

# Usage: install_python ENVIRONMENT REQUIREMENTS
install_python() {
    [[ -x $work/$1/bin/pip ]] || python3 -m venv "$work/$1"
    "$work/$1/bin/pip" install --quiet --requirement "ci/clients/$2"
}

check_python() {
    install_python tools tools.txt
    "$work/tools/bin/ruff" check --config ci/clients/ruff.toml "${python_sources[@]}"
    "$work/tools/bin/ruff" format --config ci/clients/ruff.toml --check "${python_sources[@]}"
    "$work/tools/bin/mypy" --strict "$@" "${python_sources[@]}"
}

build_typescript() (
    mkdir -p "$work/node"
    cp ci/clients/{package.json,tsconfig.json,grammy_bot.ts} ci/published/*.mjs sim/tests/programs/*.mjs "$work/node"
    cd "$work/node"
    npm install --silent --no-audit --no-fund --ignore-scripts
    node_modules/.bin/biome lint --error-on-warnings grammy_bot.ts ./*.mjs
    node_modules/.bin/tsc
    node_modules/.bin/tsc --ignoreConfig --noEmit --allowJs --checkJs --strict --skipLibCheck --module nodenext --target es2022 --types node ./*.mjs
)

prepare() {
    install_python python requirements.txt
    build_typescript
    if [[ -z $pinfall ]]; then
        cargo build --locked --bin pinfall
        pinfall=$(realpath "${CARGO_TARGET_DIR:-target}/debug/pinfall")
    fi
}

python=$work/python/bin/python
grammy=$work/node/grammy_bot.js
case ${1-bots} in
lint)
    build_typescript &
    trap wait EXIT
    check_python --ignore-missing-imports
    wait $!
    ;;
bots)
    prepare
    check_python --python-executable "$python"
    # A proxy must not be asked for the model.
    export no_proxy=127.0.0.1 NO_PROXY=127.0.0.1
    "$python" -B ci/clients/drive.py "$pinfall" "$python" ci/clients/aiogram_bot.py
    "$python" -B ci/clients/drive.py "$pinfall" "$python" ci/clients/ptb_bot.py
    "$python" -B ci/clients/drive.py "$pinfall" node "$grammy"
    "$python" -B ci/clients/walkthrough.py "$pinfall"
    "$python" -B ci/clients/sweeps.py "$pinfall" "$python" examples/bot/shop.py
    "$python" -B ci/clients/sweeps.py "$pinfall" "$python" ci/clients/ptb_bot.py poll
    "$python" -B ci/clients/sweeps.py "$pinfall" node "$grammy" poll
    ;;
losses)
    prepare
    "$python" -B ci/published/reproduce.py "$pinfall" "$work/node"
    ;;
speed)
    prepare
    "$python" -B ci/clients/speed.py "$pinfall" "$grammy"
    ;;
*)
    echo "usage: $0 [losses | speed | lint]" >&2
    exit 2
    ;;
esac
