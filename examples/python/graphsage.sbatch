#!/bin/sh
# Usage: sbatch graphsage.sbatch docker:NAME python graphsage.py --part-config GRAPH.json
# Each rank runs in its node's container, and gets its variables there.
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=2

container=$1
shift
exec squall launch --container "$container" -- "$@"
