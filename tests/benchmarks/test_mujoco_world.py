import subprocess
import sys
from ctypes.util import find_library
from pathlib import Path

import pytest

# In a process of its own, since MuJoCo chooses its renderer when it is first imported.
SCRIPT = """
import numpy as np
from benchmarks.mujoco_table import LENS, Calibration, Setup, World, aim, block

rng, camera = np.random.default_rng(0), Calibration(LENS, aim(0.5, 1.0, 1.0))
world = World([item := block(0.6, rng)], camera, Setup().pusher, rng)
world.arrange(np.array([[0.1, 0.05, 0.0]]))
_, depth = world.look(True)
for place, low, high in ((0.1, 0.045), 0.017, 0.038), ((-0.2, -0.2), -0.003, 0.003):
    column, row = camera.to_pixels(np.array(place), (low + high) / 2).round().astype(int)
    seen = camera.camera_pose.apply(LENS.rays(np.array([column, row])) * depth[row, column] / 1000)
    assert low < seen[2] < high, seen
assert not world.push((0.1, 0.045, 0.2, 0.045)) and abs(world.poses[0, 0] - 0.1) < 1e-4
assert world.push((0.03, 0.045, 0.1, 0.045)) and world.poses[0, 0] > 0.12 and not world.toppled
world.close()
"""


@pytest.mark.skipif(not find_library("OSMesa"), reason="needs OSMesa")
def test_frames_follow_the_calibration_and_a_stroke_moves_what_it_meets():
    done = subprocess.run([sys.executable, "-c", SCRIPT], cwd=Path(__file__).parents[2], capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
