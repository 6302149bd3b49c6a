"""What each stroke was seen to do. It is recorded only if it moved something."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from slotpush.core.errors import SlotpushError
from slotpush.core.formats.recording import Recorder
from slotpush.core.setup import Setup
from slotpush.planner import Code, Plan
from slotpush.robot.changes import differ, thumbnail

STILL = 0.002  # m; about what a noisy camera makes of an object at rest
CLEAR = 0.005  # m; a predicted motion this large cannot go unseen
LEAST_SHARE = 0.2  # of a predicted motion that is smaller
IDLE = 4  # strokes in a row that moved nothing, at two objects or more. One object may just be fixed


class Strokes:
    """Holds a push until the next look shows what it did."""

    def __init__(self, setup: Setup, recorder: Recorder | None, warn: Callable[[str], None]) -> None:
        self._setup, self._recorder, self._warn = setup, recorder, warn
        self._pending: tuple[np.ndarray, Plan] | None = None
        self._idle: list[int] = []  # the object that each of the last idle strokes should have moved

    def begin(self, image: np.ndarray, plan: Plan) -> None:
        self._pending = self._setup.top_down(image).copy(), plan  # a camera may reuse its buffer

    def forget(self) -> None:
        self._pending = None

    def finish(self, image: np.ndarray, seen: Plan) -> None:
        if self._pending is None:
            return
        (before, plan), after, self._pending = self._pending, self._setup.top_down(image), None
        assert plan.push is not None and plan.predicted is not None
        was, now = (np.array([(found.x, found.y) for found in look.objects]) for look in (plan, seen))
        meant = np.linalg.norm(plan.predicted[:, :2] - was, axis=1)
        shift = np.linalg.norm(was[:, None] - now, axis=2).min(1)[meant.argmax()]
        # Either sign alone can deceive: light changes a picture, and noise shifts what is read from it.
        changed = differ(thumbnail(before), thumbnail(after))
        if changed or shift > CLEAR:
            self._idle = []
        elif meant.max() > CLEAR:
            self._idle.append(int(meant.argmax()))
        if self._recorder is not None and changed and shift > min(STILL, LEAST_SHARE * meant.max()):
            try:
                self._recorder.add(before, after, plan.push)
            except (SlotpushError, OSError) as error:
                self._warn(f"The push was not recorded: {error}")

    def judged(self, plan: Plan) -> Plan:
        """The plan, unless the strokes so far show that there is no use in another."""
        if len(self._idle) < IDLE:
            return plan
        cause = (
            f"Nothing in the picture moved in the last {len(self._idle)} strokes. Check that the arm is "
            "powered and comes down to the objects, and that the camera is live."
        )
        if plan.push is not None and len(set(self._idle)) > 1:
            return replace(plan, code=Code.NO_PROGRESS, reason=cause, push=None, predicted=None)
        return replace(plan, reason=f"{plan.reason} {cause}") if plan.status == "stuck" else plan
