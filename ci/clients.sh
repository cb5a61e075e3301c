#!/usr/bin/env bash
# Installs aiogram, python-telegram-bot and grammY under target/, and drives a bot written with
# each against the Telegram model on loopback. Needs Python 3.11 and Node.js 20.
#
#   ci/clients.sh         everything; PINFALL names a built program, or else Cargo builds one
#   ci/clients.sh lint    only the linters and type checkers, without the Python clients
set -euo pipefail
pinfall=${PINFALL:+$(realpath "$PINFALL")}
cd "$(dirname "$0")/.."

work=$PWD/target/clients
python_sources=(ci/*.py ci/clients ci/planted ci/real examples/bot)
export RUFF_CACHE_DIR=$work/ruff MYPY_CACHE_DIR=$work/mypy PYTHONPYCACHEPREFIX=$work/pycache

# Usage: install_python ENVIRONMENT REQUIREMENTS
install_python() {
    [[ -x $work/$1/bin/pip ]] || python3 -m venv "$work/$1"
    "$work/$1/bin/pip" install --quiet --no-compile --requirement "ci/clients/$2"
}

check_python() {
    install_python tools tools.txt
    "$work/tools/bin/ruff" check --config ci/clients/ruff.toml "${python_sources[@]}"
    "$work/tools/bin/ruff" format --config ci/clients/ruff.toml --check "${python_sources[@]}"
    "$work/tools/bin/mypy" --strict "$@" "${python_sources[@]}"
}

build_typescript() (
    mkdir -p "$work/node"
    cp ci/clients/{package.json,tsconfig.json,grammy_bot.ts} "$work/node"
    cd "$work/node"
    npm install --silent --no-audit --no-fund --ignore-scripts
    node_modules/.bin/biome lint --error-on-warnings grammy_bot.ts
    node_modules/.bin/tsc
)

case ${1-all} in
lint)
    build_typescript &
    trap wait EXIT
    check_python --ignore-missing-imports
    wait $!
    ;;
all)
    install_python python requirements.txt
    python=$work/python/bin/python
    check_python --python-executable "$python"
    build_typescript
    if [[ -z $pinfall ]]; then
        cargo build --locked --bin pinfall
        pinfall=${CARGO_TARGET_DIR:-target}/debug/pinfall
    fi
    # A proxy must not be asked for the model.
    export no_proxy=127.0.0.1 NO_PROXY=127.0.0.1
    "$python" ci/clients/drive.py "$pinfall" "$python" ci/clients/aiogram_bot.py
    "$python" ci/clients/drive.py "$pinfall" "$python" ci/clients/ptb_bot.py
    "$python" ci/clients/drive.py "$pinfall" node "$work/node/grammy_bot.js"
    "$python" ci/clients/walkthrough.py "$pinfall"
    ;;
*)
    echo "usage: $0 [lint]" >&2
    exit 2
    ;;
esac
