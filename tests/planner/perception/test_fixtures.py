"""Objects that stand at a wall."""

from dataclasses import replace

import numpy as np
import pytest

from slotpush.core.setup import Fixture
from slotpush.planner import Planner
from slotpush.planner.perception.fixtures import against_walls, without_fixtures
from slotpush.planner.perception.views import Frame


@pytest.fixture(scope="module")
def planner(oblique):
    return Planner.load("compact", setup=oblique)


def test_an_object_whose_side_is_lost_in_a_wall_is_placed_by_its_other_side(planner, tabletop):
    known = planner.goal_from_image(tabletop(("pasta_box", 0, -0.1, 0))).scene
    true = known.objects[0].moved(np.array([0.05, 0.1, 0]), known.layout)
    face = true.outline[:, 1].max()
    slot = true.slot.copy()
    slot[1] -= 0.004
    cut = replace(true, slot=slot, outline=np.minimum(true.outline, (1, face - 0.008)))
    wall = Fixture(-0.2, face, 0.2, face + 0.02, 0.03, contact=True)
    assert against_walls(known.of([cut]), known, [wall]).poses[0, :2] == pytest.approx((0.05, 0.1), abs=5e-4)


def test_a_top_that_shows_on_a_wall_behind_it_is_no_part_of_that_wall(planner, tabletop):
    image = tabletop(("sauce_bottle", 0, 0, 0))
    segments = planner._perceiver.look(Frame(image, tabletop.depth_and_masks()[0])).segments
    places = segments.canvas.to_points(segments.canvas.pixels)
    top = segments.masks[0] * (np.abs(places[..., 1] - 0.07) < 0.01)
    rest = without_fixtures(replace(segments, masks=[top]), [Fixture(-0.2, 0.06, 0.2, 0.08, 0.02)])
    assert sum(rest.masks).sum() > 0.7 * top.sum() > 10


def test_from_above_a_wall_is_cut_off_an_object_that_was_read_with_it(lay):
    segments = Planner.load()._perceiver.look(Frame(lay(("green_square", 0, 0, 0)))).segments
    wall, (own,) = Fixture(-0.2, 0.025, 0.2, 0.045, 0.03), segments.masks
    both = np.maximum(own, wall.distance(segments.canvas.to_points(segments.canvas.pixels)) <= 0)
    (rest,) = without_fixtures(replace(segments, masks=[both]), [wall]).masks
    assert rest.sum() == pytest.approx(own.sum(), rel=0.15)


@pytest.mark.parametrize("has_depth", [True, False])
def test_an_object_behind_a_wall_is_placed_by_its_top_even_if_the_depth_has_since_gone(
    planner, tabletop, has_depth
):
    known = planner.goal_from_image(tabletop(("pasta_box", 0, -0.1, 0)), depth=tabletop.depth_and_masks()[0])
    scene = planner.goal_from_image(
        tabletop(("pasta_box", 0, 0.1, 0)), depth=tabletop.depth_and_masks()[0]
    ).scene
    if not has_depth:
        view = replace(scene.segments.view, height_map=None)
        scene = replace(scene, segments=replace(scene.segments, view=view))
    face = scene.objects[0].outline[:, 1].min()
    wall = Fixture(-0.2, face - 0.02, 0.2, face, 0.03, contact=True)
    assert against_walls(scene, known.scene, [wall]).poses[0, :2] == pytest.approx((0, 0.1), abs=0.004)
