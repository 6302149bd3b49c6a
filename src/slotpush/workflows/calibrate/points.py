"""Files of known points: where the camera sees them, or where the robot touched them."""

from itertools import combinations
from pathlib import Path
from typing import Annotated

import numpy as np
from pydantic import Field, model_validator

from slotpush.core.errors import require
from slotpush.core.formats.schema import Number, Pair, Section, entry_place, length, one_of, parse
from slotpush.core.formats.yaml_text import read_yaml
from slotpush.core.transform import Position
from slotpush.workflows.calibrate.board import MARKS, Sighting

MAX_POINTS = 20
THIN = 0.05  # a triangle lower than this share of its longest side counts as a line


class _Seen(Section):
    pixel: Annotated[tuple[Number, ...], length(2)]
    table: Pair


class _Touched(Section):
    mark: Annotated[str, one_of(MARKS)] | None = None
    table: Pair | None = None
    robot: Position

    @model_validator(mode="after")
    def _one_place(self) -> "_Touched":
        require(
            bool(self.mark) != bool(self.table),
            "give either `mark`, a letter on the board, or `table: [x, y]`.",
        )
        return self


class _SeenFile(Section):
    points: Annotated[list[_Seen], Field(min_length=4, max_length=MAX_POINTS)]


class _TouchedFile(Section):
    points: Annotated[list[_Touched], Field(min_length=3, max_length=MAX_POINTS)]


def read_seen(path: Path, shape: tuple[int, ...]) -> Sighting:
    """Table points and their pixels, in a frame of this shape."""
    entries = parse(_SeenFile, read_yaml(path), path).points
    points, pixels = (
        np.array([entry.table for entry in entries]),
        np.array([entry.pixel for entry in entries]),
    )
    for index, (column, row) in enumerate(pixels):
        require(
            -0.5 <= column <= shape[1] and -0.5 <= row <= shape[0],
            f"{entry_place(path, 'points', index)}: the pixel [{column:g}, {row:g}] is outside the "
            f"{shape[1]} x {shape[0]} image. Give its column, then its row, in the image at full size.",
        )
    require(
        pixels.max() > 1,
        f"{path}: the pixels are all within 0 to 1. Give columns and rows, not shares of the image.",
    )
    fours = np.array(list(combinations(range(len(points)), 4)))
    triangles = fours[:, list(combinations(range(4), 3))]
    # Rows count downwards, so a triangle turns the other way in the image.
    on_table, in_image = _heights(points[triangles]), -_heights(pixels[triangles])
    for heights, key in ((on_table, "table"), (in_image, "pixel")):
        require(
            (np.abs(heights) > THIN).all(axis=1).any(),
            f"{path}: the `{key}` points lie on a line, or three of them do. Give four that are spread out, "
            "such as the workspace's corners.",
        )
    kept = (on_table * in_image)[(np.abs(on_table) > THIN) & (np.abs(in_image) > THIN)] > 0
    require(
        kept.any(), f"{path}: the points are mirrored. Seen from above, with x to the right, y must run up."
    )
    require(kept.all(), f"{path}: the points are out of order. Pair each pixel with its own table point.")
    return Sighting(points, pixels)


def read_touched(path: Path, square: float | None) -> tuple[np.ndarray, np.ndarray]:
    """Table points (N, 2), and the pusher's tip (N, 3) on each. `square` is the board's, if there was one."""
    entries = parse(_TouchedFile, read_yaml(path), path).points
    require(
        square or not any(entry.mark for entry in entries),
        f"{path}: the table was not found from the board, so it has no marks. Give `table: [x, y]`.",
    )
    marks = {letter: np.multiply(place, square or 0) for letter, place in MARKS.items()}
    points = np.array([marks[entry.mark] if entry.mark else entry.table for entry in entries])
    triangles = np.array(list(combinations(range(len(points)), 3)))
    require(
        (np.abs(_heights(points[triangles])) > THIN).any(),
        f"{path}: the points lie on a line. Touch three or more that are spread out.",
    )
    return points, np.array([entry.robot for entry in entries])


def _heights(triangles: np.ndarray) -> np.ndarray:
    """Of triangles (..., 3, 2), as a share of the longest side; negative for those that turn clockwise."""
    sides = np.roll(triangles, -1, axis=-2) - triangles
    areas = sides[..., 0, 0] * sides[..., 1, 1] - sides[..., 0, 1] * sides[..., 1, 0]
    return areas / np.maximum(np.square(sides).sum(axis=-1).max(axis=-1), 1e-12)
