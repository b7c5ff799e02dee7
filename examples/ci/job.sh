#!/bin/sh
# A CI step that runs a command on the runner, under a budget: job.sh NAME COMMAND...
# KUBECONFIG names the cluster and the namespace. The runner needs no provider's key.
set -u
name=$1
shift

# Nobody is there to extend it, so it does not pause.
boundedrun wrap "$name" --cost "${COST:-2}" --time 30m --pause 0 --ladder "${LADDER:-default}" -- "$@"
code=$?

# 3 means that the budget ran out. The job then fails, even if the command exited 0.
if [ "$code" = 3 ]; then
  boundedrun handoff "$name" >handoff.md
fi
exit "$code"
