#!/usr/bin/env bash
# Checks that slotpush[ros] installs beside the given packages without changing them, and then plans a push.
#   ros/test-install.sh python3.10 numpy==1.24.4 onnxruntime==1.17.3
set -euo pipefail
cd "$(dirname "$0")/.."
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
git clone --quiet . "$scratch/slotpush" # what is committed, and no build folder in the working tree
cd "$scratch"
"$1" -m venv venv
venv/bin/pip install --quiet --upgrade pip
venv/bin/pip install --quiet --no-compile "${@:2}"
venv/bin/pip install --quiet --no-compile './slotpush[ros]'
venv/bin/pip freeze >installed.txt
for pin in "${@:2}"; do
    grep -Fx "$pin" installed.txt || { echo "Installing slotpush changed $pin." && exit 1; }
done
venv/bin/python -I - <<'PYTHON'
import numpy as np

from slotpush.planner import Planner

now, goal = np.full((2, 256, 256, 3), (222, 214, 198), np.uint8)
now[115:140, 70:100] = goal[115:140, 150:180] = (200, 40, 40)
planner = Planner.load()
plan = planner.plan(now, planner.goal_from_image(goal))
print(plan)
assert plan.status == "push" and plan.push.x1 > plan.push.x0
PYTHON
