#!/bin/sh
# Runs a training script that uses `resumable` in as many Slurm jobs as it takes:
#
#     sbatch examples/requeue.sbatch python train.py
#
#SBATCH --time=04:00:00
#SBATCH --requeue
#SBATCH --open-mode=append

# `resumable` reads the job's end from SLURM_JOB_END_TIME, and exits with 75 before it.
srun "$@"
status=$?
if [ "$status" -eq 75 ]; then
    scontrol requeue "$SLURM_JOB_ID"
fi
exit "$status"
