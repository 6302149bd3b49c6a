"""Which objects a stroke could knock over, as far as footprints and heights show it."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from slotpush.core.geometry import as_complex, beside
from slotpush.planner.perception.scene import Scene


@dataclass(frozen=True)
class ToppleConfig:
    slender: float = 3.5  # an object this many times as tall as half its width may fall if another pushes it
    # A bent object is this many times as long as it is thick, its middle lies this many thicknesses off the
    # line between its ends, and it is at least this many thicknesses tall.
    bent: tuple[float, float, float] = (4.5, 0.5, 0.4)
    least_length: float = 0.1  # m
    # It rolls under a stroke within this angle of its bulge, and this share of its length of its middle.
    rolling: tuple[float, float] = (np.radians(70), 0.2)


@dataclass(frozen=True)
class Toppling:
    scene: Scene
    config: ToppleConfig = ToppleConfig()

    @cached_property
    def slender(self) -> np.ndarray:
        """(K,)"""
        widths = [min(cv2.minAreaRect(found.outline.astype(np.float32))[1]) for found in self.scene.objects]
        return self.scene.each("height") > self.config.slender * np.array(widths) / 2

    def rolls(self, poses: np.ndarray, pushes: np.ndarray) -> np.ndarray:
        """Which strokes (C, 4) push a bent object, such as a banana, from inside its bend.

        If its underside is round, it rests on an arc, and its weight lies close to that arc's middle.
        """
        rolls, (angle, share) = np.zeros(len(pushes), bool), self.config.rolling
        for k, bulge, length in self._bent:
            start, along = as_complex(pushes), as_complex(pushes[:, 2:] - pushes[:, :2])
            outwards = np.abs(np.angle(along / (bulge * np.exp(1j * poses[:, k, 2])))) < angle
            rolls |= outwards & (beside(as_complex(poses[:, k]) - start, along) < share * length)
        return rolls

    @cached_property
    def _bent(self) -> list[tuple[int, complex, float]]:
        """Each such object's row, the direction of its bulge, and its length."""
        (least_aspect, least_sag, least_height), bent = self.config.bent, []
        for k, (found, points) in enumerate(
            zip(self.scene.objects, as_complex(self.scene.outlines), strict=True)
        ):
            axis = np.exp(0.5j * np.angle(np.square(points).sum()))
            along, across = (points / axis).real, (points / axis).imag
            length = float(np.ptp(along))
            if length < self.config.least_length:
                continue
            thickness = cv2.contourArea(found.outline.astype(np.float32)) / length
            sag = -np.polyfit(along / length, across, 2)[0] / 4
            if (
                length > least_aspect * thickness
                and min(abs(sag) / least_sag, found.height / least_height) > thickness
            ):
                bent.append((k, complex(1j * axis * np.sign(sag)), length))
        return bent
