"""The encoder of a version 2 bundle. It sees a level canvas, and its graphs lack what later ones gained."""

from collections.abc import Mapping
from typing import Any

import cv2
import numpy as np

from slotpush.core.camera.canvas import Canvas
from slotpush.core.geometry import rotate
from slotpush.core.setup import Setup
from slotpush.planner.bundles import Graph
from slotpush.planner.perception.encoder import SlotEncoder
from slotpush.planner.perception.views import MARGIN, whole_shape

HEADROOM, MOST_LEAN = 0.13, 0.2  # m: an object this tall stays in the view, if it leans no farther than this
HEIGHT_ERROR = 0.06  # m that a height may fall short, up to half of it


class LevelEncoder(SlotEncoder):
    def __init__(self, graphs: Mapping[str, Graph], manifest: Mapping[str, Any], setup: Setup) -> None:
        def encoder(image: np.ndarray, *inputs: np.ndarray) -> list[np.ndarray]:
            """With no seams to go by, slots are never joined."""
            halved = cv2.resize(image[0], None, fx=0.5, fy=0.5)[None]
            return [np.insert(graphs["encoder"](halved, *inputs)[0], 7, 9.0, axis=1)]

        def glimpse(glimpses: np.ndarray, windows: np.ndarray, certain: np.ndarray) -> list[np.ndarray]:
            outputs = graphs["glimpse"](np.ascontiguousarray(glimpses[:, :, :-2]), windows)
            return [*outputs, 0 * outputs[1], outputs[3] + np.minimum(outputs[3], HEIGHT_ERROR)]

        adapted: dict[str, Graph] = {"encoder": encoder, "glimpse": glimpse}
        super().__init__({**graphs, **adapted}, manifest, setup)

    def _canvas(self, setup: Setup) -> Canvas:
        """With a calibration it is turned so that objects lean upwards, and has room for them to."""
        if setup.calibration is None:
            return Canvas(whole_shape(2 * setup.workspace.half / self._pitch), self._pitch)
        x, y, z = setup.calibration.camera_position.tolist()
        turn, corners = np.pi / 2 * round(np.arctan2(x, -y) / (np.pi / 2)), setup.workspace.corners
        lean = ((corners - (x, y)) * HEADROOM / (z - HEADROOM)).clip(-MOST_LEAN, MOST_LEAN)
        shown = rotate(np.vstack([corners + np.sign(corners) * MARGIN, corners + lean]), -turn)
        right, up = rotate((shown.min(0) + shown.max(0)) / 2, turn).tolist()
        shape = whole_shape((np.ptp(shown, axis=0) - MARGIN) / self._pitch)
        return Canvas(shape, self._pitch, (right, up), turn, 0.0, (x, y, z))
