"""The goal's picture and a frame settle each other's close calls."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from slotpush.planner.perception.readings import reconciled
from slotpush.planner.perception.segments import joined
from slotpush.planner.perception.slots import as_large_as, halves

APART = (("green_square", 0.15, 0.15, 0), ("purple_l", 0.1, -0.15, 1))
TOUCHING = (("green_square", -0.1, 0, 0), ("yellow_bar", -0.1, 0.04, 0))
EITHER_WAY = pytest.mark.parametrize("order", [1, -1], ids=["in the goal", "in the frame"])


@pytest.fixture
def read(lay, planner):
    return lambda *objects: planner.goal_from_image(lay(*objects)).scene


@pytest.fixture
def settle(planner):
    def settle(misread, other, order=1):
        scenes = (misread, other)[::order]
        return reconciled(*scenes, planner.model.encoder, planner.setup.workspace)[::order]

    return settle


def cut(scene, encoder):
    """Its one object, as two."""
    mask = scene.objects[0].mask
    left = np.indices(mask.shape)[1] < np.nonzero(mask > 0.5)[1].mean()
    segments = replace(scene.segments, masks=[mask * left, mask * ~left])
    return scene.of(replace(half, confidence=1.0) for half in encoder.describe(segments, segments.masks))


def test_pictures_that_agree_are_left_as_they_are(read, settle):
    scenes = read(*APART), read(*((name, -x, -y, 2) for name, x, y, _ in APART))
    assert settle(*scenes) == scenes


@EITHER_WAY
def test_halves_are_joined_if_the_other_picture_shows_them_as_one_elsewhere(read, settle, planner, order):
    parts = cut(read(("purple_l", -0.15, -0.1, 0)), planner.model.encoder)
    whole, _ = settle(parts, read(("purple_l", 0.1, 0.1, 0)), order)
    assert whole.poses[:, :2] == pytest.approx(np.array([(-0.15, -0.1)]), abs=0.002)


@EITHER_WAY
def test_two_slots_are_not_joined_where_no_push_would_show_them_to_be_one(read, settle, planner, order):
    whole = read(("purple_l", -0.15, -0.1, 0))
    assert len(settle(cut(whole, planner.model.encoder), whole, order)[0]) == 2


@EITHER_WAY
def test_one_slot_is_parted_if_the_other_picture_shows_two_objects(read, settle, planner, order):
    both = read(*TOUCHING)
    merged = both.of([joined(both.objects, both.segments, planner.model.encoder)])
    parted, _ = settle(merged, read(APART[0], ("yellow_bar", 0.1, -0.15, 1)), order)
    assert np.sort(parted.poses[:, 1]) == pytest.approx([0, 0.04], abs=0.003)


@EITHER_WAY
def test_an_object_that_the_other_picture_lacks_is_not_joined_to_its_neighbour(read, settle, order):
    assert len(settle(read(*TOUCHING), read(APART[0]), order)[0]) == 2


def test_a_doubtful_thing_that_has_moved_is_an_object(read, settle):
    scenes = [read(("green_square", x, 0, 0)) for x in (-0.1, 0.1)]
    doubted = [replace(s, objects=(), obstacles=(replace(s.objects[0], confidence=0.5),)) for s in scenes]
    assert [(len(scene), len(scene.obstacles)) for scene in settle(*doubted)] == [(1, 0), (1, 0)]


@EITHER_WAY
def test_a_mark_that_both_pictures_show_and_one_takes_for_an_object_is_none(read, settle, order):
    marked, other = (read(("green_square", x, 0.15, 0), APART[1]) for x in (-0.1, 0.1))
    other = other.of(thing for thing in other.objects if thing.slot[1] > 0)
    settled, _ = settle(marked, other, order)
    assert len(settled) == 1 and settled.obstacles[0].slot[1] < 0


def test_a_slot_whose_pixels_vote_alike_has_no_halves(read):
    scene = read(*APART)
    assert not any(halves(thing.mask, scene.segments.votes) for thing in scene.objects)


def test_a_speck_does_not_stand_in_for_an_object_that_shares_a_slot():
    both, speck = (np.zeros((40, 60), np.float32) for _ in range(2))
    cv2.rectangle(both, (5, 5), (44, 14), 1.0, -1)
    speck[30:33, 30:33] = 1
    assert [mask.sum() for mask in as_large_as([both, speck], np.array([200, 200]))] == pytest.approx(
        [200, 200, 9], abs=10
    )


@pytest.mark.parametrize(("lenient", "count"), [(True, 1), (False, 2)])
def test_an_unsure_object_that_a_crowded_frame_lacks_stays_in_the_goal(read, planner, lenient, count):
    known = read(*APART)
    known = known.of(replace(thing, confidence=0.9 if thing.slot[1] < 0 else 1.0) for thing in known.objects)
    frame = read(("green_square", -0.1, 0, 0))
    assert len(reconciled(known, frame, planner.model.encoder, planner.setup.workspace, lenient)[0]) == count
