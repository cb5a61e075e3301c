#!/usr/bin/env bash
# Runs a few scenarios on real processes, side by side, in about 85 seconds.
# Usage: ci/real.sh PINFALL PINFALL-GATEWAY
set -euo pipefail
pinfall=${1:?name the pinfall program}
gateway=${2:?name the pinfall-gateway program}
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

hosted() {
    "$pinfall" run --engine real \
        duplicate-updates pin-window decisions/first-answer-wins relocation/busy-session
}

shipped() {
    "$pinfall" run --engine real --gateway "$gateway" decisions/typed-answer
}

removed_guard() {
    local code=0
    "$pinfall" run --engine real pin-window --without pin-before-admit >"$scratch/guard" || code=$?
    cat "$scratch/guard"
    ((code == 1)) && grep -q '^no-lost-pins broke' "$scratch/guard"
}

# The state of each process that names the folder, a line each.
processes_in() {
    ps -A -ww -o stat= -o args= | folder=$1 awk 'index($0, ENVIRON["folder"]) { print $1 }'
}

has_paused_node() { [[ $(processes_in "$1") == *T* ]]; }
is_abandoned() { [[ -z $(processes_in "$1") && -z $(ls -A "$1") ]]; }

eventually() {
    for _ in {1..100}; do
        "$@" && return
        sleep 0.2
    done
    echo "never came true: $*" >&2
    return 1
}

killed_harness() {
    local folder=$scratch/run harness paused=0
    mkdir "$folder"
    TMPDIR=$folder "$pinfall" run --engine real "$(dirname "$0")/real/paused.toml" &
    harness=$!
    eventually has_paused_node "$folder" || paused=$?
    kill -KILL "$harness"
    ((paused == 0)) && eventually is_abandoned "$folder" && echo "nothing outlived the harness"
}

checks=(hosted shipped removed_guard killed_harness)
jobs=()
for check in "${checks[@]}"; do
    "$check" >"$scratch/$check.log" 2>&1 &
    jobs+=($!)
    # Starting is the busiest part of a run.
    sleep 3
done

failed=0
for index in "${!checks[@]}"; do
    result=ok
    wait "${jobs[index]}" || result=FAILED failed=1
    printf '\n-- %s: %s\n' "${checks[index]}" "$result"
    cat "$scratch/${checks[index]}.log"
done
((failed == 0))
