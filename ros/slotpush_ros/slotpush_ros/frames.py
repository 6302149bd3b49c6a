"""Which camera frames may be planned on. It needs no ROS. Times are seconds on the node's clock."""

import math
from dataclasses import dataclass, field
from typing import Any

SKEW = 0.05  # s; a stamp further than this ahead of its own arrival is from another clock


@dataclass(frozen=True)
class Frame:
    message: Any
    arrival: float
    stamp: float | None  # None if it is not to be believed
    layers: dict[str, Any] = field(default_factory=dict)  # the depth and masks messages of the same moment

    @classmethod
    def of(
        cls, message: Any, stamp: float, arrival: float, use_stamps: bool, layers: dict[str, Any]
    ) -> "Frame":
        believed = use_stamps and 0 < stamp <= arrival + SKEW
        return cls(message, arrival, min(stamp, arrival) if believed else None, layers)

    def age(self, now: float) -> float:
        return now - (self.arrival if self.stamp is None else self.stamp)

    def taken_after(self, moment: float, max_age: float) -> bool:
        """Without a stamp, the frame is taken to have been on its way for as long as a frame may be."""
        return (self.arrival - max_age if self.stamp is None else self.stamp) > moment


class FrameGate:
    """Holds the newest frame, and gives it out once."""

    def __init__(self, max_age: float) -> None:
        self.newest: Frame | None = None
        self._max_age, self._last_stamp, self._given = max_age, 0.0, False

    def offer(
        self, message: Any, stamp: float, arrival: float, use_stamps: bool = True, **layers: Any
    ) -> bool:
        """False for a frame that repeats the last one's stamp, as those of a frozen driver do."""
        if stamp and stamp == self._last_stamp:
            return False
        self.newest = Frame.of(message, stamp, arrival, use_stamps, layers)
        self._last_stamp, self._given = stamp, False
        return True

    def take(self, after: float, now: float = math.inf) -> Frame | None:
        if self.newest is not None and self.newest.arrival > now:
            self.newest = None  # the clock has jumped back, so its age is not known
        if self._given or self.newest is None or not self.newest.taken_after(after, self._max_age):
            return None
        self._given = True
        return self.newest
