"""Footprints, heights and prints of everyday objects, with and without depth and masks."""

import numpy as np
import pytest
import shapely

from slotpush import SlotpushError
from slotpush.planner import Planner

THINGS = (("pasta_box", -0.15, 0.1, 0.5), ("soup_tin", 0.12, -0.1, 0), ("match_box", 0.1, 0.15, 2))


@pytest.fixture(scope="module")
def planner(oblique):
    return Planner.load("compact", setup=oblique)


@pytest.fixture(scope="module")
def frame(tabletop):
    """The image of THINGS, its depth in metres, and their masks."""
    return tabletop(*THINGS), *tabletop.depth_and_masks()


@pytest.mark.parametrize("bundle", ["compact", "everyday"])
@pytest.mark.parametrize("given", ["colour", "metres", "millimetres", "masks"])
def test_footprints_and_heights_are_seen_with_their_hidden_sides(tabletop, oblique, frame, bundle, given):
    image, depth, masks = frame
    extras = {
        "metres": {"depth": depth},
        "millimetres": {"depth": (1000 * depth).round().astype(np.uint16)},
        "masks": {"masks": masks[::-1]},
    }
    seen = Planner.load(bundle, setup=oblique).observe(image, **extras.get(given, {}))
    tabletop(*THINGS)
    assert len(seen) == 3 and len({entry.outline.shape for entry in seen}) == 1
    for footprint, part in zip(tabletop.table.footprints(), tabletop.table.physics.parts, strict=True):
        entry = min(seen, key=lambda entry: footprint.centroid.distance(shapely.Point(entry.x, entry.y)))
        ring = shapely.LinearRing(entry.outline + np.array([entry.x, entry.y]))
        assert ring.is_ccw and ring.hausdorff_distance(footprint.exterior) < 0.01
        assert np.linalg.norm(entry.outline - np.roll(entry.outline, 1, 0), axis=1).max() <= 0.004
        assert entry.height == pytest.approx(part.height, abs=0.015) and entry.symmetry == part.symmetry


def test_the_tip_travels_above_the_tallest_object(tabletop, planner):
    goal = planner.goal_from_image(tabletop(("pasta_box", 0.1, 0, 0)))
    assert 0.12 < planner.plan(tabletop(("pasta_box", -0.1, 0, 0)), goal).travel_height < 0.33


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda depth: 1000 * depth, "unit"),
        (lambda depth: (10_000 * depth).astype(np.uint16), "unit"),
        (lambda depth: depth * (np.arange(640) % 4 == 0), "mostly missing"),
        (lambda depth: np.full_like(depth, np.nan), "mostly missing"),
        (lambda depth: np.roll(depth, 18, 1), "misaligned"),
        (lambda depth: depth[::-1], "misaligned"),
        (lambda depth: depth[::2, ::2], "registered"),
        (lambda depth: depth.astype(np.uint8), "type uint8"),
    ],
)
def test_depth_that_cannot_be_right_is_an_error_that_says_why(planner, frame, spoil, cause):
    with pytest.raises(SlotpushError, match=cause):
        planner.observe(frame[0], depth=spoil(frame[1]))


def test_depth_needs_a_calibration_and_masks_the_images_shape(lay, planner, frame):
    with pytest.raises(SlotpushError, match="needs a setup with a calibration"):
        Planner.load().observe(lay(("cyan_u", 0, 0, 0)), depth=np.ones((256, 256)))
    for masks, cause in ((frame[2][0], "another shape"), (frame[2].astype(float), "type float64")):
        with pytest.raises(SlotpushError, match=cause):
            planner.observe(frame[0], masks=masks)


def test_a_box_that_is_turned_round_is_at_its_goal_unless_its_print_counts(tabletop, planner):
    wanted, turned = (
        tabletop(("tea_box", 0, 0, yaw), ("soup_tin", 0.2, 0, yaw)) for yaw in (0.3, 0.3 + np.pi)
    )
    assert planner.plan(turned, planner.goal_from_image(wanted)).status == "reached"
    goal = planner.goal_from_image(wanted, facing=True)
    plan = planner.plan(turned, goal)
    assert plan.status == "push" and sorted(plan.errors[:, 1]) == pytest.approx([0, np.pi], abs=0.15)
    assert planner.plan(wanted, goal, executed=False).status == "reached"


@pytest.mark.parametrize("bundle", ["compact", "everyday"])
def test_the_mirror_image_is_read_as_the_frame_itself_is(oblique, frame, bundle, monkeypatch):
    planner = Planner.load(bundle, setup=oblique)
    plain = planner.goal_from_image(frame[0]).scene.segments
    monkeypatch.setattr("slotpush.planner.perception.encoder.PILED_SEAMS", -1)
    both = planner.goal_from_image(frame[0]).scene.segments
    inside = plain.coverage > 0.9
    assert len(both.masks) == 3 and both.coverage[inside].mean() > 0.95
    assert (
        0 < np.abs(both.votes - plain.votes)[:, inside].mean() < 0.15 * np.abs(plain.votes)[:, inside].mean()
    )
