import numpy as np

from slotpush.planner.perception.encoders.grouping import Grouping


def fields(*boxes, noise=0.0):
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
    return coverage, votes, np.full((96, 96), 0.5 + 1.25 * noise)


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
