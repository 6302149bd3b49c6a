"""The tool's outline from above: a round rod, or a blade that is held square to each stroke.

In a stroke's own frame, the tool starts at the origin and moves along x. Points there are x + iy.
"""

from dataclasses import dataclass

import numpy as np
import shapely

from slotpush.core.geometry import as_complex


@dataclass(frozen=True)
class Tool:
    radius: float  # a blade is twice this thick
    width: float = 0.0  # of a blade; 0 for a rod

    @property
    def span(self) -> float:
        """From the stroke's line to either side of the tool."""
        return self.width / 2 or self.radius

    def gaps(self, points: np.ndarray, length: np.ndarray | float = 0.0) -> np.ndarray:
        """From points in the stroke's frame to all that the tool covers in `length`; negative inside."""
        along, across = np.abs(points.real - length / 2) - length / 2, np.abs(points.imag)
        if not self.width:
            return np.hypot(np.maximum(along, 0), across) - self.radius
        along, across = along - self.radius, across - self.span
        return np.hypot(np.maximum(along, 0), np.maximum(across, 0)) + np.minimum(
            np.maximum(along, across), 0
        )

    def free_run(self, points: np.ndarray, margin: np.ndarray | float = 0.0) -> np.ndarray:
        """How far the tool goes before it is `margin` from each point in the stroke's frame; or infinity."""
        square = np.square(margin if self.width else self.radius + margin)
        chord = square - np.square(np.maximum(np.abs(points.imag) - self.width / 2, 0))
        front = np.sqrt(np.abs(chord)) + self.radius * bool(self.width)
        return np.where(chord >= 0, points.real - front, np.inf)

    def rods(self, pushes: np.ndarray) -> np.ndarray:
        """Pushes (..., 4) -> (..., N, 4): the strokes of a row of rods that cover the tool."""
        if not self.width:
            return pushes[..., None, :]
        along = pushes[..., 2:] - pushes[..., :2]
        left = along[..., ::-1] * (-1, 1) / (np.linalg.norm(along, axis=-1, keepdims=True) + 1e-12)
        offsets = np.linspace(
            -self.span, self.span, 2 * int(np.ceil(self.span / max(self.radius, 0.005))) + 1
        )
        return pushes[..., None, :] + offsets[:, None] * np.tile(left, 2)[..., None, :]

    def outline(self, push: np.ndarray, share: float = 0.0) -> shapely.Geometry:
        """What the tool covers on the table, from the start of a push (4,) to this share of it."""
        rods = self.rods(np.asarray(push, float))[[0, -1]]
        start, along = rods[:, :2], rods[:, 2:] - rods[:, :2]
        if not self.width:
            return shapely.LineString([start[0], start[0] + share * along[0]]).buffer(self.radius, 32)
        thick = self.radius * along / (np.linalg.norm(along[0]) + 1e-12)
        return shapely.Polygon([*(start - thick), *(start + share * along + thick)[::-1]])


def stroke_frame(points: np.ndarray, pushes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Points x + iy (C, N) or (N,), as each of the pushes (C, 4) sees them; and their lengths (C, 1)."""
    along = as_complex(pushes[:, 2:] - pushes[:, :2])[:, None]
    length = np.abs(along)
    return (points - as_complex(pushes)[:, None]) * (along.conj() / (length + 1e-12)), length
