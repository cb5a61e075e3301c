#!/usr/bin/env bash
# Starts a one-machine Slurm on loopback, and checks that four merged shards give the report of one run.
#
# Usage: ci/slurm/test.sh [COMMAND ARGUMENT...]     (default: run standard pin-window --seeds 40)
#
# Needs root, and Debian's slurmctld, slurmd, slurm-client, munge and jq. PINFALL names the program
# (default: target/release/pinfall). It touches no Slurm that the machine already has.
set -euo pipefail
here=$(realpath "$(dirname "$0")")
PINFALL=$(realpath "${PINFALL:-$here/../../target/release/pinfall}")
(($# > 0)) || set -- run standard pin-window --seeds 40

# The daemons listen on the address of the machine's name, so they get a name of their own.
if [[ $(hostname) != localhost ]]; then
    exec unshare --uts bash -c 'hostname localhost && exec "$@"' - "$0" "$@"
fi

scratch=$(mktemp -d)
chmod 755 "$scratch"
daemons=()
trap 'kill "${daemons[@]}"; wait; rm -r "$scratch"' EXIT

export PINFALL SLURM_CONF=$scratch/slurm.conf
cat >"$SLURM_CONF" <<CONF
ClusterName=pinfall
SlurmctldHost=localhost(127.0.0.1)
SlurmctldPort=16817
SlurmdPort=16818
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
AuthInfo=socket=$scratch/munge.socket
StateSaveLocation=$scratch/state
SlurmdSpoolDir=$scratch/spool
SlurmctldPidFile=$scratch/slurmctld.pid
SlurmdPidFile=$scratch/slurmd.pid
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
NodeName=localhost NodeAddr=127.0.0.1 CPUs=2
PartitionName=all Nodes=ALL Default=YES
CONF

start() {
    "$@" >>"$scratch/daemons.log" 2>&1 &
    daemons+=($!)
}

await() {
    for _ in {1..60}; do
        "$@" 2>/dev/null && return
        sleep 0.5
    done
    cat "$scratch/daemons.log" >&2
    echo "gave up waiting for: $*" >&2
    return 1
}

node_is_idle() {
    [[ $(sinfo --noheader --format %t) == idle ]]
}

mungekey --create --keyfile "$scratch/munge.key"
start munged --foreground --key-file "$scratch/munge.key" --socket "$scratch/munge.socket" \
    --pid-file "$scratch/munge.pid" --seed-file "$scratch/munge.seed"
await test -S "$scratch/munge.socket"
start slurmctld -D
start slurmd -D
await node_is_idle

merged=0 whole=0
"$here/submit.sh" "$scratch/job" 4 "$@" || merged=$?
"$PINFALL" "$@" --json "$scratch/whole.json" >/dev/null || whole=$?

# Real times differ, as do commands, which name each shard's copy of the program.
comparable() {
    jq 'del(.. | objects | .wall_seconds, .replay, .shrink)' "$1"
}
comparable "$scratch/whole.json" >"$scratch/expected.json"
comparable "$scratch/job/report.json" | diff "$scratch/expected.json" -
((merged == whole))
jq -r '"four shards match one run: \(.verdict), \(.runs) runs, digest \(.digest)"' "$scratch/whole.json"
