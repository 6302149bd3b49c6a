"""Depth and label images: pairing them with a colour frame, and reading them. It needs no ROS."""

from collections import deque
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from slotpush.core.errors import require

SYNC = 0.02  # s between stamps of one moment; a depth camera's two sensors need not fire together
KEPT = 60  # messages of each topic, since a segmenter's answer may come a second after its frame
MAX_LABELS = 64
DEPTH_TYPES = {"16UC1": "u2", "mono16": "u2", "32FC1": "f4"}
LABEL_TYPES = {"mono8": "u1", "8UC1": "u1", "mono16": "u2", "16UC1": "u2", "32SC1": "i4"}


class Heard(NamedTuple):
    message: Any
    stamp: float
    arrival: float


class Synchronizer:
    """As message_filters' approximate one, except that it remembers when each message came."""

    def __init__(self, names: Iterable[str]) -> None:
        self._queues = {name: deque[Heard](maxlen=KEPT) for name in names}

    def add(self, name: str, heard: Heard) -> dict[str, Heard] | None:
        """A message of each topic, if this one completes such a set. Those before them are dropped."""
        self._queues[name].append(heard)
        found = {}
        for key, queue in self._queues.items():
            nearest = min(reversed(queue), key=lambda other: abs(other.stamp - heard.stamp), default=None)
            if nearest is None or abs(nearest.stamp - heard.stamp) > SYNC:
                return None
            found[key] = nearest
        for key, queue in self._queues.items():
            while queue.popleft() is not found[key]:
                pass
        return found


def to_depth(message: Any) -> np.ndarray:
    """Millimetres as uint16, or metres as floats, which is REP 118's rule and the planner's."""
    return _pixels(message, DEPTH_TYPES, "depth")


def to_masks(message: Any) -> np.ndarray:
    """(K, H, W), from an image with a number of its own on each object and 0 elsewhere."""
    labels = _pixels(message, LABEL_TYPES, "masks")
    numbers = np.unique(labels[labels > 0])
    require(
        len(numbers) <= MAX_LABELS,
        f"The masks image holds {len(numbers)} values. Give one for each object, and 0 elsewhere.",
    )
    return labels == numbers[:, None, None]


def _pixels(message: Any, types: dict[str, str], name: str) -> np.ndarray:
    require(
        message.encoding in types,
        f"The {name} image has the encoding {message.encoding!r}. It must be one of {', '.join(types)}.",
    )
    kind = np.dtype((">" if message.is_bigendian else "<") + types[message.encoding])
    data, row = np.frombuffer(message.data, np.uint8), message.width * kind.itemsize
    require(
        0 < row <= message.step and 0 < len(data) == message.height * message.step,
        f"The {name} image's {len(data)} bytes do not fit its width, height and step.",
    )
    return data.reshape(message.height, -1)[:, :row].copy().view(kind).astype(kind.newbyteorder("="))
