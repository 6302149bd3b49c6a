import threading
from contextlib import closing, nullcontext

import numpy as np
import pytest

from slotpush import SlotpushError
from slotpush.robot.arms.paths import Trajectory
from slotpush.robot.arms.servos import ServoJoints

END = np.array([0.3, 0.3])


class Motors:
    """Each rests at its goal less `sag`, and cannot pass `most`."""

    def __init__(self, sag, most):
        self.angles, self.goal, self._sag, self._most = np.zeros(2), np.zeros(2), sag, most

    def joint_positions(self):
        return self.angles

    def simulate(self, seconds):
        pass

    def set_joint_positions(self, positions):
        self.goal = np.array(positions)
        self.angles = np.minimum(self.goal - self._sag, self._most)


@pytest.mark.parametrize("gap", [0.005, 0.02, 0.04, 0.07, 0.09, 0.2])
def test_a_blocked_joint_is_not_left_pressing_and_a_free_one_makes_up_for_sag(gap):
    motors = Motors((0, 0.04), (END[0] - gap, np.inf))
    with closing(ServoJoints(motors, ["pan", "lift"])) as joints:
        with pytest.raises(OSError, match=r"pan is .* in its way") if gap > 0.05 else nullcontext():
            joints.play(Trajectory(np.arange(11) / 50, np.linspace(0 * END, END, 11)), threading.Event())
        joints.hold()
    assert motors.goal[0] == pytest.approx(motors.angles[0], abs=1e-6)
    assert gap > 0.05 or motors.angles[1] == pytest.approx(END[1], abs=0.003)


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ([0.1], "each of pan, lift"),
        ({"pan": 0}, "each of"),
        ([0, np.nan], "finite"),
        ([0, 90], "not degrees"),
        (None, "None"),
    ],
)
def test_unusable_positions_are_named(given, words):
    motors = Motors(0, np.inf)
    motors.angles = given
    with closing(ServoJoints(motors, ["pan", "lift"])) as joints, pytest.raises(SlotpushError, match=words):
        joints.read()
