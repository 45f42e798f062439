#!/usr/bin/env bash
# Runs fuseplan's tests on this machine's GPU and times its workloads. `--help` lists the options.
set -euo pipefail
bundle=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)

export LD_LIBRARY_PATH=$bundle/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
export PYTHONPATH=$bundle/bench:$bundle/tools${PYTHONPATH:+:$PYTHONPATH}
export PYTHONDONTWRITEBYTECODE=1
export PATH=$PATH:${CUDA_HOME:-/usr/local/cuda}/bin
exec python3 -m suite "$@"
