import numpy as np
import pytest

from slotpush.planner.perception.slots import Grouping, as_before, as_expected, as_several


def fields(*boxes, noise=0.0, seam=0.9):
    """Maps in which each (top, left, height, width) votes for its own centre."""
    coverage, votes, places = (
        np.zeros((96, 96), np.float32),
        np.zeros((2, 96, 96)),
        np.indices((96, 96))[::-1],
    )
    for top, left, height, width in boxes:
        part = np.s_[..., top : top + height, left : left + width]
        coverage[part], votes[part] = 1, places[part].mean((1, 2), keepdims=True) - places[part]
    votes += np.random.default_rng(0).normal(0, noise, votes.shape)
    return coverage, votes, np.full((96, 96), 0.5 + 1.25 * noise), np.full((96, 96), seam)


def test_objects_that_touch_are_parted_by_their_votes():
    assert sorted(round(mask.sum()) for mask in Grouping()(*fields((10, 10, 8, 8), (10, 18, 8, 6)))) == [
        48,
        64,
    ]


def test_a_large_object_whose_votes_scatter_stays_whole():
    assert [round(mask.sum()) for mask in Grouping()(*fields((20, 20, 40, 30), noise=2.5))] == [1200]


def test_thirty_six_objects_each_get_a_slot_and_an_empty_table_none():
    assert len(Grouping()(*fields(*[(y, x, 6, 6) for y in range(5, 90, 15) for x in range(5, 90, 15)]))) == 36
    assert Grouping()(*fields()) == []


def test_slots_that_meet_with_no_seam_are_one():
    boxes = (10, 10, 8, 8), (10, 18, 8, 6), (50, 50, 5, 5)
    assert [round(mask.sum()) for mask in Grouping()(*fields(*boxes, seam=0.1))] == [112, 25]


def test_an_object_that_a_nearer_one_cuts_in_two_keeps_one_slot():
    coverage, *rest = fields((10, 10, 8, 30))
    coverage[:, 20:30] = 0
    assert [round(mask.sum()) for mask in Grouping()(coverage, *rest)] == [160]


def box(left, width):
    mask = np.zeros((40, 80), np.float32)
    mask[10:20, left : left + width] = 1
    return mask


def test_the_prediction_parts_what_ran_together_and_joins_what_fell_apart():
    parted = as_expected([box(10, 20)], [box(10, 10) > 0, box(21, 10) > 0], 1, 12)
    assert sorted(round(mask.sum(), -1) for mask in parted) in ([100, 100], [90, 110])
    (joined,) = as_expected([box(10, 12), box(22, 8)], [box(11, 20) > 0], 1, 12)
    assert joined.sum() == 200


def test_the_prediction_neither_makes_up_an_object_nor_hides_a_new_one():
    assert [mask.sum() for mask in as_expected([box(10, 10)], [box(10, 10) > 0, box(40, 10) > 0], 1, 12)] == [
        100
    ]
    assert len(as_expected([box(10, 10), box(21, 10)], [box(10, 10) > 0], 1, 12)) == 2


def test_packed_objects_that_look_as_they_did_are_parted_where_they_were():
    def band(left, right):
        mask = np.zeros((20, 60), np.float32)
        mask[5:15, left:right] = 1
        return mask

    masks = [band(5, 9), band(9, 20), band(20, 25), band(40, 50)]
    parted = as_before(masks, [band(5, 15) > 0, band(15, 25) > 0, band(41, 51) > 0])
    np.testing.assert_array_equal(parted, [band(40, 50), band(5, 15), band(15, 25)])


def test_twins_end_to_end_are_parted_across_though_they_were_expected_askew():
    askew = [np.roll(box(13, 10), -3, 0) > 0, np.roll(box(17, 10), 3, 0) > 0]
    parted = as_expected([box(10, 20)], askew, 1, 12)
    assert sorted((mask * box(10, 10)).sum() / mask.sum() for mask in parted) == pytest.approx(
        [0, 1], abs=0.1
    )


def test_a_speck_does_not_keep_two_expected_objects_in_one_slot():
    left, right, speck = np.zeros((3, 64, 64), bool)
    left[10:20, 10:25], right[10:20, 25:40], speck[50:53, 50:53] = True, True, True
    masks = as_expected([np.float32(left | right), np.float32(speck)], [left, right], 1.0, 10)
    assert sorted(mask.sum() for mask in masks) == pytest.approx([9, 150, 150], abs=20)


def test_a_slot_on_both_sides_of_a_nearer_object_is_parted_only_if_two_objects_are_expected():
    left, right = box(10, 8), box(40, 8)
    assert len(as_several([left + right], [box(10, 38) > 0])) == 1
    parted = as_several([left + right], [box(10, 14) > 0, box(34, 14) > 0])
    assert np.array_equal(parted, [left, right])
