"""Where each field lies in a slot's vector. The model writes slots and the planner reads them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

POSE = slice(0, 3)  # x, y, and the turn since the slot was seen
PRESENT = 3  # 1 for an object, 0 for an empty slot
SIZE = 4  # the radius of gyration
COLOR = slice(5, 8)


@dataclass(frozen=True)
class SlotLayout:
    """A push changes only the pose. The harmonics and the outline describe the object at a turn of zero."""

    rings: int = 5
    orders: int = 13
    points: int = 96

    @property
    def harmonics(self) -> slice:
        return slice(COLOR.stop, COLOR.stop + 2 * self.rings * self.orders)

    @property
    def outline(self) -> slice:
        return slice(self.harmonics.stop, self.harmonics.stop + 2 * self.points)

    @property
    def size(self) -> int:
        return self.outline.stop

    def outlines(self, slots: np.ndarray) -> np.ndarray:
        """Slots (..., D) -> points about each centroid (..., P, 2)."""
        return slots[..., self.outline].reshape(*slots.shape[:-1], 2, self.points).swapaxes(-1, -2)

    def spectra(self, slots: np.ndarray) -> np.ndarray:
        """Slots (..., D) -> complex harmonics (..., rings, orders). A turn t multiplies order m by e^imt."""
        parts = slots[..., self.harmonics].reshape(*slots.shape[:-1], 2, self.rings, self.orders)
        return parts[..., 0, :, :] + 1j * parts[..., 1, :, :]

    def describe(self) -> list[dict[str, Any]]:
        """The fields, for a bundle's manifest."""
        fields = [
            ("x", 0, [], "m", "The centroid, in the table frame."),
            ("y", 1, [], "m", "The centroid, in the table frame."),
            ("turn", 2, [], "rad", "Anticlockwise, since the image was encoded. The encoder gives 0."),
            ("present", PRESENT, [], "1", "1 for an object; 0 for an empty slot, which is all zeros."),
            ("size", SIZE, [], "m", "The radius of gyration."),
            ("color", COLOR.start, [3], "1", "Mean red, green and blue, 0 to 1."),
            (
                "harmonics",
                self.harmonics.start,
                [2, self.rings, self.orders],
                "1",
                "Circular harmonics of the mask at turn 0: real and imaginary, ring, order.",
            ),
            (
                "outline",
                self.outline.start,
                [2, self.points],
                "m",
                "Unordered points on the edge, from the centroid, at turn 0: every x, then every y.",
            ),
        ]
        return [
            dict(zip(("name", "start", "shape", "unit", "meaning"), field, strict=True)) for field in fields
        ]
