import os
import runpy
from itertools import combinations
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

from slotpush.core.library.polygon import diameter
from slotpush.core.setup import Setup
from slotpush.planner.goals.file import read_goal
from slotpush.sim.objects.library import load_library
from slotpush.sim.tasks import EDGE_MARGIN, GOAL_GAP

needs_samples = pytest.mark.skipif(not os.environ.get("SLOTPUSH_SAMPLES"), reason="needs SLOTPUSH_SAMPLES")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    out = tmp_path_factory.mktemp("libraries")
    runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/sample_libraries.py"))["main"](out)
    return out


def test_the_kit_spans_3_to_12_cm_and_its_goal_leaves_the_usual_room(folder):
    parts, setup = load_library(folder / "kit.yaml"), Setup.load(folder / "kit_setup.yaml")
    sizes = sorted(diameter(part.outline) for part in parts)
    assert (len(parts), round(sizes[0], 3), round(sizes[-1], 3)) == (6, 0.03, 0.12)
    assert len({part.color for part in parts}) < len({part.height for part in parts}) == 6
    assert (setup.workspace.width, setup.workspace.height, setup.pusher.radius) == (0.5, 0.35, 0.006)
    targets = read_goal(folder / "kit_goal.yaml", setup).targets
    assert [target.object for target in targets] == [part.name for part in parts]
    assert {(t.position_tolerance, round(np.degrees(t.angle_tolerance), 2)) for t in targets} == {(0.01, 10)}
    spots, radii = np.array([(t.x, t.y) for t in targets]), np.array([part.radius for part in parts])
    assert (setup.workspace.clearance(spots) >= radii + EDGE_MARGIN).all()
    for a, b in combinations(range(6), 2):
        assert np.linalg.norm(spots[a] - spots[b]) >= radii[a] + radii[b] + GOAL_GAP


@needs_samples
@pytest.mark.parametrize(
    ("name", "symmetries", "heights"),
    [
        ("ravens", [1, 1, 4, 2, 2, 5, 1, 1, 0, 1], [20] * 10),
        ("language_table", [1, 1, 4, 4, 5, 5, 5, 5], [38] * 8),
        ("others", [8, 2, 6, 1, 1, 2, 1], [50, 50, 50, 60, 71, 29, 38]),  # the rod lies down
    ],
)
def test_every_sample_loads_and_can_be_pushed(folder, name, symmetries, heights):
    with gym.make("slotpush/Tabletop-v0", library=folder / f"{name}.yaml") as env:
        parts = env.unwrapped.library
        assert [part.symmetry for part in parts] == symmetries
        assert [round(1000 * part.height) for part in parts] == heights
        for part in parts:
            start = env.reset(seed=0, options={"objects": [part.name]})[1]["poses"][0, :2]
            outward = start / np.linalg.norm(start)
            push = np.r_[start + (part.radius + 0.01) * outward, start - 0.04 * outward]
            assert 0.01 < np.linalg.norm(env.step(push)[4]["poses"][0, :2] - start) < 0.15
