from itertools import count
from types import SimpleNamespace

import numpy as np
import pytest

from slotpush.robot.cameras import exposure


def first_settled(monkeypatch, level_at, rate):
    """The time and the level of the first frame that counts as settled."""
    meter = exposure.Exposure()
    for now in count(0, 1 / rate):
        monkeypatch.setattr(exposure, "time", SimpleNamespace(monotonic=lambda now=now: 100 + now))
        meter.add(np.full((16, 16, 3), level_at(now)))
        if meter.settled:
            return now, level_at(now)


@pytest.mark.parametrize("rate", [1, 6, 30])
@pytest.mark.parametrize(
    ("times", "levels"),
    [((0, 1), (12, 120)), ((0, 4), (250, 120)), ((0.7, 2), (40, 120)), ((2.5, 2.6), (0, 120))],
)
def test_it_waits_for_a_rise_a_fall_a_late_start_and_black_frames(monkeypatch, rate, times, levels):
    when, level = first_settled(monkeypatch, lambda now: np.interp(now, times, levels), rate)
    assert level == pytest.approx(120, rel=0.05) and when < times[1] + 2.1


def test_a_picture_that_never_settles_is_given_in_the_end(monkeypatch):
    when, _ = first_settled(monkeypatch, lambda now: 120 + 30 * np.sin(9 * now), 30)
    assert when == pytest.approx(exposure.LONGEST, abs=0.1)
