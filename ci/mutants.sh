#!/usr/bin/env bash
# Plants bugs that nobody chose in the gateway's five parts, and counts those that the scenarios catch.
#
# Usage: ci/mutants.sh SEED [CARGO-MUTANTS OPTION...]
#
# A sample is every nth mutant, starting at SEED, with n chosen to give at least SAMPLE (default 60).
# On one commit, seeds below n give samples with no mutant in common. `--list` only prints the sample.
# PINFALL_SEEDS sets the runs of each scenario, and LIMIT_SECONDS the time after which a mutant
# counts as a timeout.
set -euo pipefail
cd "$(dirname "$0")/.."

if [[ ! ${1-} =~ ^[0-9]+$ ]]; then
    echo "usage: $0 SEED [CARGO-MUTANTS OPTION...]" >&2
    exit 2
fi
seed=$((10#$1))
shift

cargo mutants --version >/dev/null 2>&1 || cargo install --locked cargo-mutants --version 27.1.0

scope=(--package pinfall-gateway)
for part in bus mailbox registry decisions relocation; do
    scope+=(--file "system/src/$part/**")
done
total=$(cargo mutants "${scope[@]}" --list | wc -l)
stride=$((total / ${SAMPLE:-60}))
((stride > 0)) || stride=1
scope+=(--sharding round-robin --shard "$((seed % stride))/$stride")

if [[ " $* " == *" --list "* ]]; then
    exec cargo mutants "${scope[@]}" "$@"
fi

# If the scenarios fail unmutated, every mutant would look caught. The tool's own baseline would
# run the gateway's tests instead of these.
cargo test --package pinfall --test scenarios

results=target/mutants-$seed
mkdir -p "$results"
status=0
cargo mutants "${scope[@]}" --test-package pinfall --cargo-arg=--test=scenarios \
    --baseline skip --timeout "${LIMIT_SECONDS:-600}" --output "$results" "$@" || status=$?
# 2 and 3 mean survivors and timeouts, which are results. Anything else means that the tool failed.
[[ $status == [023] ]] || exit "$status"

count() { wc -l <"$results/mutants.out/$1.txt"; }
caught=$(count caught)
viable=$((caught + $(count missed) + $(count timeout)))
printf '\nSurvivors:\n'
cat "$results/mutants.out/missed.txt"
echo "caught $caught of $viable ($(count timeout) timed out, and are not counted as caught;" \
    "$(count unviable) more did not compile), sampled from $total"
((viable > 0 && caught * 100 >= viable * 80))
