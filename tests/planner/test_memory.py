"""Physics codes, through the planner, on an object with a weight hidden in one end."""

import json
from dataclasses import replace

import numpy as np
import pytest

from slotpush import SlotpushError
from slotpush.core.setup import Setup
from slotpush.planner import Planner, Target
from slotpush.sim.objects.library import builtin_library
from slotpush.sim.objects.part import Part
from slotpush.sim.table import Table
from slotpush.workflows.inspection import describe

WEDGE = Part(
    "wedge", np.array([(-0.05, -0.025), (0.05, -0.025), (0.05, 0.025), (-0.02, 0.025)]), (200, 40, 40)
)
BAR = replace(WEDGE, outline=np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)]) * (0.05, 0.025))
OTHER = next(part for part in builtin_library() if part.name == "cyan_u")
WEIGHT = 0.022


@pytest.fixture(scope="module")
def table():
    table = Table(Setup())
    yield table
    table.close()


def loaded(part):
    return replace(part, mass=0.3, centre_of_mass=(WEIGHT, 0.0), ballast=2 / 3)


def taught(table, part, others=()):
    """A planner that has pushed `part` across the table and back."""
    planner = Planner.load()
    table.reset([loaded(part), *others], np.array([(-0.1, -0.1, 0), (0.2, 0.22, 0)][: 1 + len(others)]))
    for y in (0.1, -0.1):
        seen = min(planner.observe(table.frame()), key=lambda found: found.x)
        goal = planner.goal_from_targets([Target(seen, -0.1, y, seen.yaw + 0.5)])
        for _ in range(10):
            if (plan := planner.plan(table.frame(), goal)).push:
                table.push(np.array(plan.push))
    return planner


def believed(planner, table):
    """Where a new goal's first look puts each object's centre of mass, in the object's own frame."""
    image, truth = table.frame(), table.physics.poses()
    planner.plan(image, planner.goal_from_image(image))
    scene, codes = planner._history.tracker.last, planner._history.codes
    if codes is None:
        return np.zeros(len(truth))
    rows = np.linalg.norm(truth[:, None, :2] - scene.poses[:, :2], axis=2).argmin(1)
    return planner.model.centres_of_mass(scene.slots, codes)[rows] * np.exp(-1j * truth[:, 2])


def test_what_is_learned_follows_its_object_into_another_scene_and_no_other_object(table):
    planner = taught(table, WEDGE)
    assert believed(planner, table)[0] == pytest.approx(WEIGHT, abs=0.01)
    table.reset([OTHER], np.array([(0.0, 0, 1)]))
    assert believed(planner, table)[0] == 0
    table.reset([OTHER, loaded(WEDGE)], np.array([(-0.1, -0.1, 1), (0.15, 0.1, 2.5)]))
    assert believed(planner, table) == pytest.approx([0, WEIGHT], abs=0.01)


def test_twins_keep_their_own_codes_until_someone_moves_both(table):
    planner = taught(table, WEDGE, [WEDGE])
    assert believed(planner, table) == pytest.approx([WEIGHT, 0], abs=0.01)
    table.physics.set_poses(np.array([(0.1, -0.2, 0), (0.1, 0, 0)]))
    assert not believed(planner, table).any()


def test_a_symmetric_object_that_was_moved_by_hand_may_face_either_way(table):
    planner = taught(table, BAR)
    assert believed(planner, table)[0] == pytest.approx(WEIGHT, abs=0.01)
    table.physics.set_poses(np.array([(0.1, 0.1, 1.0)]))
    assert believed(planner, table)[0] == 0


def test_a_memory_is_saved_forgotten_and_loaded(table, tmp_path):
    planner, fresh = taught(table, WEDGE), Planner.load()
    known = believed(planner, table)
    planner.save_memory(path := tmp_path / "memory.json")
    planner.forget()
    assert believed(planner, table)[0] == 0
    fresh.load_memory(path)
    assert believed(fresh, table) == pytest.approx(known, abs=0.003)
    assert describe(path)["objects"][0]["pushes"] > 2


def test_a_push_that_was_not_made_teaches_nothing(table):
    planner = Planner.load()
    table.reset([WEDGE], np.zeros((1, 3)))
    goal = planner.goal_from_targets([Target(planner.observe(table.frame())[0], 0.15, 0)])
    table.push(np.array(planner.plan(table.frame(), goal).push))
    planner.plan(table.frame(), goal, executed=False)
    assert believed(planner, table)[0] == 0


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ({"objects": [{"slot": [0.0], "pushes": [[0.0] * 8]}]}, "object 1 needs a slot"),
        ({"objects": [{"slot": "wedge"}]}, "damaged"),
        ({"objects": [], "version": 2}, "version"),
        ({"format": "slotpush-goal"}, "not a slotpush memory"),
    ],
)
def test_a_bad_file_is_named(planner, tmp_path, content, cause):
    (path := tmp_path / "m.json").write_text(
        json.dumps({"format": "slotpush-memory", "version": 1} | content)
    )
    with pytest.raises(SlotpushError, match=cause):
        planner.load_memory(path)
