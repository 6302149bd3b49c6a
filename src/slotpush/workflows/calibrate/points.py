"""Files of known points: where the camera sees them, or where the robot touched them."""

from itertools import combinations
from pathlib import Path

import numpy as np

from slotpush.core.formats.fields import Fields, read_yaml
from slotpush.core.transform import MAX_OFFSET
from slotpush.workflows.calibrate.board import MARKS, Sighting

MAX_POINTS = 20
REACH = 2.0  # m from the table frame's origin
THIN = 0.05  # a triangle lower than this share of its longest side counts as a line


def read_seen(path: Path, shape: tuple[int, ...]) -> Sighting:
    """Table points and their pixels, in a frame of this shape."""
    fields, entries = _entries(path, ("pixel", "table"), 4)
    points = np.array([entry.array("table", (2,), -REACH, REACH, "metres") for entry in entries])
    pixels = np.array([entry.array("pixel", (2,), -1e6, 1e6) for entry in entries])
    for entry, (column, row) in zip(entries, pixels, strict=True):
        if not (-0.5 <= column <= shape[1] and -0.5 <= row <= shape[0]):
            entry.fail(
                f"the pixel [{column:g}, {row:g}] is outside the {shape[1]} x {shape[0]} image. Give its "
                "column, then its row, in the image at full size."
            )
    if pixels.max() <= 1:
        fields.fail("the pixels are all within 0 to 1. Give columns and rows, not shares of the image.")
    fours = np.array(list(combinations(range(len(points)), 4)))
    triangles = fours[:, list(combinations(range(4), 3))]
    # Rows count downwards, so a triangle turns the other way in the image.
    on_table, in_image = _heights(points[triangles]), -_heights(pixels[triangles])
    for heights, key in ((on_table, "table"), (in_image, "pixel")):
        if not (np.abs(heights) > THIN).all(axis=1).any():
            fields.fail(
                f"the `{key}` points lie on a line, or three of them do. Give four that are spread out, "
                "such as the workspace's corners."
            )
    turns = (on_table * in_image)[(np.abs(on_table) > THIN) & (np.abs(in_image) > THIN)]
    if (turns < 0).all():
        fields.fail("the points are mirrored. Seen from above, with x to the right, y must run up.")
    if (turns < 0).any():
        fields.fail("the points are out of order. Pair each pixel with its own table point.")
    return Sighting(points, pixels)


def read_touched(path: Path, square: float | None) -> tuple[np.ndarray, np.ndarray]:
    """Table points (N, 2), and the pusher's tip (N, 3) on each. `square` is the board's, if there was one."""
    fields, entries = _entries(path, ("mark", "table", "robot"), 3)
    points = np.array([_table_point(entry, square) for entry in entries])
    tips = np.array([entry.array("robot", (3,), -MAX_OFFSET, MAX_OFFSET, "metres") for entry in entries])
    triangles = np.array(list(combinations(range(len(points)), 3)))
    if not (np.abs(_heights(points[triangles])) > THIN).any():
        fields.fail("the points lie on a line. Touch three or more that are spread out.")
    return points, tips


def _entries(path: Path, keys: tuple[str, ...], least: int) -> tuple[Fields, list[Fields]]:
    fields = Fields(read_yaml(path), str(path), ("points",))
    entries = fields.entries("points", keys, MAX_POINTS, "mark")
    if len(entries) < least:
        fields.fail(f"`points` lists {len(entries)}, but at least {least} are needed.")
    return fields, entries


def _table_point(entry: Fields, square: float | None) -> np.ndarray:
    if ("mark" in entry) == ("table" in entry):
        entry.fail("give either `mark`, a letter on the board, or `table: [x, y]`.")
    if "table" in entry:
        return entry.array("table", (2,), -REACH, REACH, "metres")
    if square is None:
        entry.fail("the table was not found from the board, so it has no marks. Give `table: [x, y]`.")
    return square * np.array(MARKS[entry.choice("mark", [mark.lower() for mark in MARKS]).upper()])


def _heights(triangles: np.ndarray) -> np.ndarray:
    """Of triangles (..., 3, 2), as a share of the longest side; negative for those that turn clockwise."""
    sides = np.roll(triangles, -1, axis=-2) - triangles
    areas = sides[..., 0, 0] * sides[..., 1, 1] - sides[..., 0, 1] * sides[..., 1, 0]
    return areas / np.maximum(np.square(sides).sum(axis=-1).max(axis=-1), 1e-12)
