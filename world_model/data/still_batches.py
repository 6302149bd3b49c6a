"""The host's half of the encoder's steps: read stills, and cut crops and glimpses from them."""

from dataclasses import dataclass, replace
from typing import Any

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset

from slotpush.core.encoding.inputs import GLIMPSE, HEIGHT_SCALE, STRIDE, View, Window
from slotpush.core.errors import SlotpushError, require
from slotpush.core.formats.stills import Still
from slotpush.core.schedule import Schedule
from slotpush.world_model.data.corruption import (
    SHADOW_SHARE,
    false_mask,
    halved,
    mirrored,
    noisy_height_map,
    noisy_mask,
    shadowed,
    stained,
    varied,
)
from slotpush.world_model.data.still_sources import Stills
from slotpush.world_model.training.distributed import ALONE, Ranks

CROPS = (256, 256, 256, 448)  # pixels of a still. An arm is told from a bottle only in a whole one
SEAM_SHARE = 0.5  # of the crops lie about a seam
PER_SCENE = 6  # objects glimpsed, each in both stills
FALSE_SHARE = 0.12
STAIN_SHARE = 0.35  # of those glimpses have stains instead. The segmenter would learn to doubt dark objects
# Of a footprint's area. Each scene draws its own limit, so few glimpses are hopeless.
LEAST_SHOWN = (0.3, 1.0)
MOST_TRIES = 200


@dataclass(frozen=True)
class _Batches(Dataset):
    """Step -> this rank's tensors. Each row has a random stream of its own, so any process can make it."""

    stills: Stills
    schedule: Schedule
    seed: int
    ranks: Ranks = ALONE

    def __getitem__(self, step: int) -> tuple[Tensor, ...] | SlotpushError:
        samples = []
        try:
            for row in self.ranks.share(max(self._draws(step), self.ranks.count)):
                samples += self._samples(step, np.random.default_rng([self.seed, step, row]))
        except SlotpushError as error:
            return error  # if it were raised, a DataLoader would paste a traceback into its message
        return tuple(torch.from_numpy(np.stack(part)) for part in zip(*samples, strict=True))

    def _draws(self, step: int) -> int:
        raise NotImplementedError

    def _samples(self, step: int, rng: np.random.Generator) -> list[tuple[np.ndarray, ...]]:
        raise NotImplementedError


@dataclass(frozen=True)
class CropBatches(_Batches):
    """Images, geometry, labels, each label's height, and the backbone's features if they are cached."""

    def _draws(self, step: int) -> int:
        return max(round(self.schedule.batch_size * (CROPS[0] / CROPS[step % len(CROPS)]) ** 2), 1)

    def _samples(self, step: int, rng: np.random.Generator) -> list[tuple[np.ndarray, ...]]:
        still, features = self.stills.one(rng)
        side = min(CROPS[step % len(CROPS)], len(still.image))
        still = varied(still, None if features else rng)  # cached features are of its one fixed variation
        geometry = View(still.image, still.canvas, noisy_height_map(still, rng)).geometry()
        middle = _telling_pixel(still.labels, rng)
        corner = (
            (middle + rng.uniform(-0.9, -0.1, 2) * side).clip(0, len(still.image) - side) // STRIDE * STRIDE
        )

        def part(shrunk: int) -> tuple[Any, ...]:
            return tuple(slice(int(start) // shrunk, (int(start) + side) // shrunk) for start in corner)

        heights = np.zeros(256, np.float32)
        heights[1 : len(still.heights) + 1] = still.heights / (2 * HEIGHT_SCALE * still.canvas.pitch)
        sample = [still.image[part(1)], geometry[(..., *part(2))], still.labels[part(1)], heights]
        return [(*sample, *(level[(..., *part(stride))] for stride, level in features.items()))]


def _telling_pixel(labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Bare table teaches least, and a seam between two objects most."""
    here, beside = labels[:-4:4, :-4:4], labels[4::4, 4::4]
    seams = (here != beside) & (np.minimum(here, beside) > 0)
    spots = np.argwhere(seams if seams.any() and rng.random() < SEAM_SHARE else here)
    return 4 * spots[rng.integers(len(spots))] if len(spots) else np.zeros(2)


class GlimpseBatches(_Batches):
    """Glimpses, their footprints and tops, and the rest of the truth. Rows 2i and 2i + 1 show one object."""

    def _draws(self, step: int) -> int:
        return max(self.schedule.batch_size // (2 * PER_SCENE), 1)

    def _samples(self, step: int, rng: np.random.Generator) -> list[tuple[np.ndarray, ...]]:
        for _ in range(MOST_TRIES):
            stills = self.stills.pair(rng)
            if len(shown := np.flatnonzero(np.minimum(*map(_shown, stills)) >= rng.uniform(*LEAST_SHOWN))):
                break
        require(len(shown), "The pictures show no objects to learn from. They must stand out from the table.")
        # Tall and wide objects have most to teach.
        odds = stills[0].heights[shown] + 0.5 * np.ptp(stills[0].footprints[shown], axis=1).max(1)
        colors = rng.permutation(3) if rng.random() < 0.6 else np.arange(3)
        chosen, samples = (
            np.resize(rng.choice(shown, min(len(shown), PER_SCENE), False, odds / odds.sum()), PER_SCENE),
            [],
        )
        for still in stills:
            still = mirrored(still) if rng.random() < 0.5 else still
            still, shadows = _darkened(still, rng)
            view = View(
                cv2.transform(still.image, np.eye(3)[colors]), still.canvas, noisy_height_map(still, rng)
            )
            everything = halved(still.labels > 0)
            samples.append([_glimpse(still, shadows, everything, view, index, rng) for index in chosen])
        return [sample for pair in zip(*samples, strict=True) for sample in pair]


def _darkened(still: Still, rng: np.random.Generator) -> tuple[Still, np.ndarray | None]:
    darken = stained if rng.random() < STAIN_SHARE else shadowed
    return darken(still, rng) if rng.random() < SHADOW_SHARE else (still, None)


def _glimpse(
    still: Still,
    shadows: np.ndarray | None,
    everything: np.ndarray,
    view: View,
    index: int,
    rng: np.random.Generator,
) -> tuple[np.ndarray, ...]:
    """Half have the rough window that a mask gives, and half the better one that a first glimpse does."""
    real, height, footprint = rng.random() > FALSE_SHARE, float(still.heights[index]), still.footprints[index]
    own, others = noisy_mask(still, index + 1, everything, rng) if real else false_mask(still, shadows, rng)
    if not real or rng.random() < 0.45:
        guess = height * np.exp(rng.normal(0, 0.28)) + rng.normal(0, 0.004)
        window = Window.guessed(own, guess, view.canvas.scaled(0.5))
    else:
        window = Window.around(footprint, height + rng.normal(0, 0.002 + 0.07 * height), view.canvas)
        x, y, zoom = rng.normal(0, (0.06 * window.half, 0.06 * window.half, 0.07))
        window = replace(window, x=window.x + x, y=window.y + y, half=window.half * np.exp(zoom))
    if view.canvas.eye is None:
        window = replace(window, turn=np.pi / 2 * rng.integers(4))
    # Where the second picture shows the top, if the window's height is wrong or the lean unknown.
    top = view.canvas.to_points(still.camera.to_pixels(footprint, height), window.height)
    target = np.stack([_filled(outline, window) for outline in (footprint, top)])
    # A height can be read only from parallax or from depth.
    legible = 1.0 if view.canvas.eye is not None else 0.15
    truth = (height - window.height) / window.half, real * legible, real, _is_round(footprint)
    return window.glimpse(view, own, others), target, np.array(truth, np.float32)


def _filled(outline: np.ndarray, window: Window) -> np.ndarray:
    corners = np.round(16 * window.canvas.scaled(4).to_pixels(outline)).astype(np.int32)
    fine = cv2.fillPoly(np.zeros((4 * GLIMPSE,) * 2, np.uint8), [corners], (255,), shift=4)
    return cv2.resize(fine, (GLIMPSE, GLIMPSE), interpolation=cv2.INTER_AREA) / np.float32(255)


def _shown(still: Still) -> np.ndarray:
    """How many times its footprint's area shows of each object."""
    areas = 4 * np.bincount(still.labels[::2, ::2].ravel(), minlength=256)[1 : len(still.heights) + 1]
    rings = still.camera.to_pixels(still.footprints).astype(np.float32)
    return areas / [cv2.contourArea(ring) + 20 for ring in rings]


def _is_round(footprint: np.ndarray) -> bool:
    hull = cv2.convexHull(footprint * 1000)
    return cv2.contourArea(hull) > 0.955 * np.pi * cv2.minEnclosingCircle(hull)[1] ** 2
