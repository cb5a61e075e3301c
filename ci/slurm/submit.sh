#!/usr/bin/env bash
# Runs one pinfall command as a Slurm job array, merges the shards, and exits as pinfall would.
#
# Usage: ci/slurm/submit.sh FOLDER SHARDS COMMAND [ARGUMENT...]
#   e.g. ci/slurm/submit.sh campaign 40 run standard --seeds 100000
#
# FOLDER must be new. Every node must see it, and the current folder, under the same path.
# PINFALL names the program (default: the one on the PATH), and CPUS the cores of each shard (1).
# sbatch takes the rest from SBATCH_PARTITION, SBATCH_TIMELIMIT and the like.
set -euo pipefail

if (($# < 3)) || [[ ! $2 =~ ^[1-9][0-9]*$ ]]; then
    echo "usage: $0 FOLDER SHARDS COMMAND [ARGUMENT...]" >&2
    exit 2
fi
folder=$(realpath -- "$1")
shards=$2
shift 2

# The shards run a copy, so that rebuilding while they queue cannot mix two builds.
program=$(command -v "${PINFALL:-pinfall}") || { echo "no pinfall found: set PINFALL" >&2; exit 2; }
mkdir "$folder" || exit 2
cp "$program" "$folder/pinfall"

# A shard that fails has still written its report, and `merge` names any that has not.
sbatch --wait --array "1-$shards" --cpus-per-task "${CPUS:-1}" --output "$folder/shard-%a.log" \
    "$(dirname "$0")/shard.sbatch" "$folder" "$@" >&2 || true

"$folder/pinfall" merge "$folder"/shard-*.json \
    --json "$folder/report.json" --junit "$folder/junit.xml" --summary "$folder/summary.md"
