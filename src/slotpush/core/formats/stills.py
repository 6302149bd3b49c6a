"""The stills format: labelled pictures for the encoder, with no pushes. docs/formats.md gives the keys."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from slotpush.core.camera.canvas import Canvas

# Labels above the objects'.
JUNK, HAND, ARM = 253, 254, 255
MOST_OBJECTS = 32  # in one still
RING_POINTS = 128
SHARD_STILLS = 50
HEIGHT_UNIT = 0.001  # m, in a height map


@dataclass(frozen=True)
class Still:
    """Rows 2i and 2i + 1 of a shard show the same objects in the same light, laid out anew."""

    image: np.ndarray
    camera: Canvas  # as it truly was
    calibrated: bool  # whether the encoder may know that
    labels: np.ndarray  # i + 1 on what shows of object i
    height_map: np.ndarray  # whole numbers of HEIGHT_UNIT
    footprints: np.ndarray  # (K, RING_POINTS, 2), in the table frame; filled even-odd, they keep their holes
    heights: np.ndarray  # (K,)

    @property
    def canvas(self) -> Canvas:
        """What the encoder is told."""
        return self.camera if self.calibrated else Canvas(self.camera.shape, self.camera.pitch)

    def row(self) -> dict[str, Any]:
        spare = MOST_OBJECTS - len(self.heights)
        return {
            "image": self.image,
            "pitch": np.float32(self.camera.pitch),
            "calibrated": self.calibrated,
            "facing": self.camera.facing,
            "truth/camera": np.array([*(self.camera.eye or ()), self.camera.plane], np.float32),
            "truth/mask": self.labels,
            "truth/height_map": self.height_map,
            "truth/footprints": np.pad(self.footprints, ((0, spare), (0, 0), (0, 0))).astype(np.float32),
            "truth/heights": np.pad(self.heights, (0, spare)).astype(np.float32),
        }


class StillShard:
    """An open shard.

    Training draws from it at random, and opening it each time would cost more than reading.
    """

    def __init__(self, file: Any) -> None:
        self._maps = [file[key] for key in ("image", "truth/mask", "truth/height_map", "truth/footprints")]
        keys = "pitch", "calibrated", "truth/camera", "truth/heights"
        self._pitches, self._calibrated, self._cameras, self._heights = (file[key][:] for key in keys)
        self._facing = (
            file["facing"][:] if "facing" in file else np.zeros(len(self), bool)
        )  # version 1 is level

    def __len__(self) -> int:
        return len(self._pitches)

    def __getitem__(self, row: int) -> Still:
        image, labels, height_map, footprints = (maps[row] for maps in self._maps)
        (x, y, z, plane), laid = self._cameras[row].tolist(), self._heights[row] > 0
        camera = Canvas(
            image.shape[:2],
            float(self._pitches[row]),
            plane=plane,
            eye=(x, y, z),
            facing=bool(self._facing[row]),
        )
        return Still(
            image,
            camera,
            bool(self._calibrated[row]),
            labels,
            height_map,
            footprints[laid],
            self._heights[row, laid],
        )
