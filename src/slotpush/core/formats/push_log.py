"""A robot's log of pushes: a CSV file with one object's pose before and after each stroke."""

import difflib
import math
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from slotpush.core.errors import SlotpushError, require
from slotpush.core.formats.csv_rows import read_rows
from slotpush.core.formats.schema import Number, Section, located

MAX_ROWS = 10_000
MAX_YAW = 6.3  # a full turn, rounded up
# The frame's origin may be anywhere, so wrong units show in the distances within a row.
MAX_DISTANCE = 1.0  # m


class _Row(Section):
    object: str
    x: Number
    y: Number
    yaw: Number
    push_x0: Number
    push_y0: Number
    push_x1: Number
    push_y1: Number
    next_x: Number
    next_y: Number
    next_yaw: Number


COLUMNS = tuple(_Row.model_fields)


@dataclass(frozen=True, eq=False)
class PushLog:
    """In metres and radians, in the log's own frame."""

    objects: tuple[str, ...]
    poses: np.ndarray  # (N, 3)
    pushes: np.ndarray  # (N, 4)
    next_poses: np.ndarray  # (N, 3)
    where: tuple[str, ...]  # each row's file and line, for messages


def read_push_log(path: Path, names: Collection[str]) -> PushLog:
    """`names` are the library's."""
    objects, where = [], []
    rows: list[list[float]] = []
    for place, row in read_rows(path, _Row):
        with located(place):
            require(len(rows) < MAX_ROWS, f"over the limit of {MAX_ROWS:,} pushes. Split the log.")
            objects.append(_known(row.object, names))
            rows.append(_numbers(row))
        where.append(place)
    require(rows, f"{path} holds no pushes, only its header.")
    poses, pushes, next_poses = np.split(np.array(rows), [3, 7], axis=1)
    return PushLog(tuple(objects), poses, pushes, next_poses, tuple(where))


def _known(name: str, names: Collection[str]) -> str:
    if name not in names:
        close = difflib.get_close_matches(name.lower(), names, 1)
        hint = f"Did you mean {close[0]!r}?" if close else "Give a --library that holds it."
        raise SlotpushError(f"the library has no object {name!r}. {hint}")
    return name


def _numbers(row: _Row) -> list[float]:
    values = {key: getattr(row, key) for key in COLUMNS[1:]}
    for key in ("yaw", "next_yaw"):
        if abs(values[key]) > MAX_YAW:
            raise SlotpushError(
                f"`{key}` is {values[key]:g}, more than a full turn. Is it in degrees? "
                "Give radians, from -2 pi to 2 pi."
            )
    numbers = list(values.values())
    centre, start, end, following = numbers[0:2], numbers[3:5], numbers[5:7], numbers[7:9]
    if start == end:
        raise SlotpushError("the push ends where it starts. Remove the row.")
    for problem, distance in (
        ("the stroke is {:.4g} m long", math.dist(start, end)),
        ("the stroke starts {:.4g} m from the object", math.dist(start, centre)),
        ("the object moves {:.4g} m", math.dist(centre, following)),
    ):
        if distance > MAX_DISTANCE:
            raise SlotpushError(
                f"{problem.format(distance)}, over the limit of {MAX_DISTANCE:g} m. Is the log in "
                "millimetres? Give every position in metres, in one frame."
            )
    return numbers
