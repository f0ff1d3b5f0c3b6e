#!/bin/sh
# Usage: sbatch train.sbatch CONFIG.yaml GRAPH.json
# Two minutes before its time is up, the job saves a checkpoint and ends. Submitted again or
# requeued, it goes on from there. For GPUs, submit it with --gpus-per-task=1.
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=2
#SBATCH --time=1:00:00
#SBATCH --requeue
#SBATCH --signal=B:USR1@120

# With exec, the signal that Slurm sends to this shell reaches Squall.
exec squall train --cf "$1" --part-config "$2" --save-model-path model --resume
