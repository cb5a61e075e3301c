#!/usr/bin/env bash
# One task of the job array that submit.sh starts. Usage: shard.sbatch FOLDER COMMAND [ARGUMENT...]
#
#SBATCH --job-name=pinfall
# A minute before the time limit, the shard is told to stop and write what it knows.
#SBATCH --signal=B:TERM@60
set -euo pipefail
folder=$1
shift

exec "$folder/pinfall" "$@" --jobs "$SLURM_CPUS_PER_TASK" \
    --shard "$SLURM_ARRAY_TASK_ID/$SLURM_ARRAY_TASK_MAX" --json "$folder/shard-$SLURM_ARRAY_TASK_ID.json"
