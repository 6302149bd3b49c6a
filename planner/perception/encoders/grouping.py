"""Pixels become slots.

Each votes for its object's centre; slots start at the peaks, and compete for pixels.
"""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy.special import softmax

from slotpush.planner.perception.encoders.interface import LEAST_AREA, bodies


@dataclass(frozen=True)
class Grouping:
    """Lengths are in the segmenter's pixels."""

    faint: float = 0.15  # less coverage than this is noise, which over a whole image would outweigh an object
    spread: float = 1.5  # how far one object's votes scatter
    separation: float = 2.0  # peaks nearer than this many times their votes' expected miss are one object
    most_slots: int = 48

    def __call__(self, coverage: np.ndarray, votes: np.ndarray, scatter: np.ndarray) -> list[np.ndarray]:
        """Maps (H, W), and the offsets (2, H, W) from each pixel to its vote -> each slot's mask."""
        rows, columns = np.nonzero(coverage > self.faint)
        weights, ballots = coverage[rows, columns], np.stack([columns, rows], 1) + votes[:, rows, columns].T
        centres = self._seeds(ballots, weights, scatter[rows, columns], coverage.shape)
        if not len(centres):
            return []
        for _ in range(2):
            shares = (
                softmax((centres @ ballots.T - np.square(centres).sum(1)[:, None] / 2) / self.spread**2, 0)
                * weights
            )
            centres = shares @ ballots / (shares.sum(1, keepdims=True) + 1e-6)
        masks = np.zeros((len(centres), *coverage.shape), np.float32)
        masks[:, rows, columns] = shares
        # A thing whose votes make no peak of their own is swept into the nearest slot, and comes out here.
        return [body for mask in masks for body in bodies(mask)][: self.most_slots]

    def _seeds(
        self, ballots: np.ndarray, weights: np.ndarray, scatter: np.ndarray, shape: tuple[int, ...]
    ) -> np.ndarray:
        cells = np.ravel_multi_index(tuple(ballots.round().astype(int).T[::-1]), shape, mode="clip")
        taps = np.array([0.4, 0.8, 1.0, 0.8, 0.4], np.float32)
        density, misses = (
            cv2.sepFilter2D(
                np.bincount(cells, values, shape[0] * shape[1]).astype(np.float32).reshape(shape),
                -1,
                taps,
                taps,
            )
            for values in (weights, weights * scatter)
        )
        rows, columns = np.nonzero(
            (density > 0.7 * LEAST_AREA) & (density >= cv2.dilate(density, np.ones((5, 5))))
        )
        order = np.argsort(-density[rows, columns], kind="stable")[: 4 * self.most_slots]
        peaks, widths = (
            np.stack([columns, rows], 1)[order],
            (misses[rows, columns] / density[rows, columns])[order],
        )
        kept: list[int] = []
        for peak in range(len(peaks)):
            apart = np.linalg.norm(peaks[kept] - peaks[peak], axis=1)
            if (apart > np.maximum(self.separation * np.maximum(widths[kept], widths[peak]), 2.5)).all():
                kept.append(peak)
        return peaks[kept[: self.most_slots]].astype(float)
