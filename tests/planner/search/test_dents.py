from dataclasses import replace

import numpy as np
import pytest

from slotpush.core.geometry import as_complex, depth_in
from slotpush.core.tool import Tool
from slotpush.planner import Target
from slotpush.planner.search.dents import Dents

ROD = Tool(0.008)


@pytest.fixture
def scene(lay, planner):
    return planner.goal_from_image(lay(("green_square", 0, 0, 0))).scene


def side(scene):
    return float(scene.objects[0].outline.max())


def shifts(dents, scene):
    """The one of the outline's points that moved most."""
    moved = (dents.felt(scene).outlines - scene.outlines)[0]
    return moved[np.linalg.norm(moved, axis=1).argmax()]


@pytest.mark.parametrize(("inside", "deeper"), [(-0.01, 0), (0, 0), (0.005, 0.004)])
def test_a_side_gives_way_by_what_the_tool_ended_inside_it(scene, inside, deeper):
    dents = Dents()
    dents.record(np.array([-0.08, 0, inside - side(scene) - ROD.radius, 0]), ROD, scene, 0.02)
    assert shifts(dents, scene) == pytest.approx([deeper, 0], abs=0.001)


def test_a_push_that_did_what_was_predicted_changes_nothing_though_the_outline_errs(scene):
    dents = Dents()
    dents.record(np.array([-0.08, 0, -side(scene), 0]), ROD, scene, 0.0)
    assert dents.felt(scene) is scene


def test_a_stroke_along_a_side_that_is_not_there_dents_that_side_and_no_other(scene):
    dents = Dents()
    dents.record(np.array([-0.08, side(scene), 0, side(scene)]), ROD, scene, 0.02)
    assert shifts(dents, scene) == pytest.approx([0, -0.007], abs=0.001)
    below = scene.outlines[0, :, 1] < 0
    assert (dents.felt(scene).outlines[0, below] == scene.outlines[0, below]).all()


def test_a_fixed_object_is_dented_only_a_little_more_each_time(scene):
    dents, depths = Dents(), []
    for _ in range(4):
        dents.record(np.array([-0.08, 0, -0.002, 0]), ROD, scene, 0.02)
        depths.append(np.linalg.norm(shifts(dents, scene)))
    assert depths == pytest.approx([0.008, 0.016, 0.02, 0.02], abs=1e-4)


def test_a_dent_is_forgotten_once_its_object_has_gone_on(scene):
    dents = Dents()
    dents.record(np.array([-0.08, 0, -side(scene), 0]), ROD, scene, 0.02)
    later = scene.of([scene.objects[0].moved(np.array([0.05, 0, 0]), scene.layout)])
    assert dents.felt(scene) is not scene and dents.felt(later) is later


def test_an_arm_that_stops_short_of_each_stroke_still_finishes(env, lay, planner):
    lay(("green_square", 0, 0, 0))
    goal = planner.goal_from_targets([Target("green_square", 0.012, 0, position_tolerance=0.004)])
    for _ in range(6):
        if (plan := planner.plan(env.table.frame(), goal)).status != "push":
            break
        start, end = np.reshape(plan.push, (2, 2))
        env.table.push(np.r_[start, end - 0.012 * (end - start) / np.linalg.norm(end - start)])
    assert plan.status == "reached" and abs(env.table.physics.poses()[0, 0] - 0.012) < 0.004


def test_a_push_that_moved_nothing_puts_the_side_a_little_beyond_the_tool(scene):
    dents = Dents()
    dents.record(np.array([-0.08, 0, -side(scene) - ROD.radius, 0]), ROD, scene, 0.002, missed=True)
    assert shifts(dents, scene) == pytest.approx([0.003, 0], abs=0.001)


def test_an_unsure_outline_is_dented_further(scene):
    unsure, dents = scene.of([replace(scene.objects[0], error=0.002)]), Dents()
    dents.record(np.array([-0.08, 0, -0.002, 0]), ROD, unsure, 0.02)
    assert np.linalg.norm(shifts(dents, unsure)) == pytest.approx(0.012, abs=1e-4)


@pytest.mark.parametrize("name", ["cyan_u", "red_arrow", "green_t"])
def test_dents_never_move_a_side_to_where_nothing_is_seen(lay, planner, name):
    scene, rng, dents = planner.goal_from_image(lay((name, 0, 0, 0))).scene, np.random.default_rng(0), Dents()
    for end in rng.uniform(-0.03, 0.03, (12, 2)):
        dents.record(np.r_[end + rng.normal(0, 0.05, 2), end], ROD, scene, 0.02, missed=True)
        felt = dents.felt(scene)
        assert (
            depth_in(scene.objects[0].outline, as_complex(felt.outlines[0] + felt.poses[0, :2])).min()
            > -0.004
        )
    assert felt is not scene
