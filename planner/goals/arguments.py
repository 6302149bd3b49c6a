"""What every kind of goal takes: a way to point at an object, and numbers that a user typed."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Real
from typing import Any

from slotpush.core.errors import require
from slotpush.planner.perception.scene import SeenObject


@dataclass(frozen=True)
class At:
    """The object that stands here at the first look. A goal file points at one with no name this way."""

    x: float
    y: float


Which = str | SeenObject | At


def check_object(which: object, kind: str) -> None:
    require(
        isinstance(which, Which),
        f"The object of {kind} is a name or an entry from observe(), not {which!r:.60}.",
    )


def check_number(value: Any, what: str) -> None:
    number = value.item() if getattr(value, "shape", None) == () else value
    require(isinstance(number, Real), f"{what} must be a number, not {value!r:.60}.")
    require(math.isfinite(number), f"{what} is {value}, which is not finite.")


def listed(items: Any, what: str) -> tuple[Any, ...]:
    require(
        isinstance(items, Iterable) and not isinstance(items, str),
        f"{what} must be a list, not {items!r:.60}. Put it in brackets.",
    )
    return tuple(items)
