"""Small grey and tall parts from a library file, seen by an oblique camera."""

import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from slotpush.core.geometry import pose_errors
from slotpush.workflows.evaluate.episodes import Trial, play


@pytest.fixture(scope="module")
def trial(tmp_path_factory):
    out, script = tmp_path_factory.mktemp("kit"), Path(__file__).parents[2] / "benchmarks/sample_libraries.py"
    subprocess.run([sys.executable, script, "--out", out], check=True, env={})
    library, setup, goal = (str(out / f"kit{name}.yaml") for name in ("", "_setup", "_goal"))
    return Trial("pose", objects=6, library=library, setup=setup, goal=goal)


def test_every_part_is_named_and_located_even_the_smallest(trial):
    with closing(trial.make_env()) as env:
        planner, errors = trial.make_planner(env), []
        for seed in range(8):
            seen, info = env.reset(seed=seed)
            found = {entry.name: (entry.x, entry.y, entry.yaw) for entry in planner.observe(seen["image"])}
            poses = np.array([found[name] for name in info["objects"]])
            errors.append(np.max(pose_errors(poses, info["poses"], info["symmetry"]), axis=1))
    distance, angle = np.median(errors, axis=0)
    assert distance < 0.003 and angle < np.radians(3.5)


def test_the_goal_file_is_reached(trial):
    with closing(trial.make_env()) as env:
        planner = trial.make_planner(env)
        assert any(list(play(trial, env, planner, seed))[-1].outcome == "success" for seed in range(2))
