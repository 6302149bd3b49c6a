"""Where the encoder's stills come from: shards that were drawn for it, or the frames of a data set."""

import resource
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import cv2
import h5py
import numpy as np
from safetensors import safe_open

from slotpush.core.camera.canvas import Canvas
from slotpush.core.encoding.backbone import STRIDES
from slotpush.core.formats.dataset import open_shard
from slotpush.core.formats.stills import MOST_OBJECTS, RING_POINTS, Still, StillShard
from slotpush.core.setup import Setup
from slotpush.world_model.data.frames import Frames


@cache
def _opened(path: Path) -> StillShard:
    """A shard stays open, since opening it costs more than reading a still."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if _opened.cache_info().currsize > soft / 2:
        resource.setrlimit(resource.RLIMIT_NOFILE, (min(2 * soft, hard) if hard > 0 else 2 * soft, hard))
    with open_shard(path, "stills") as file:  # which names a damaged one
        StillShard(file)
    # Opened beside the first, it would share that one's cache of chunks, which grows to 20 MB a shard.
    return StillShard(h5py.File(path, "r", rdcc_nbytes=0))


@dataclass(frozen=True)
class DrawnStills:
    shards: tuple[Path, ...]
    caches: tuple[Path, ...] = ()  # of the backbone's features, one for each shard

    def one(self, rng: np.random.Generator) -> tuple[Still, dict[int, Any]]:
        """A still, and its features at each stride if there are caches."""
        stills = _opened(self.shards[shard := rng.integers(len(self.shards))])
        row = int(rng.integers(len(stills)))
        if not self.caches:
            return stills[row], {}
        with safe_open(self.caches[shard], "np") as cache:
            return stills[row], {stride: cache.get_slice(str(stride))[row] for stride in STRIDES}

    def pair(self, rng: np.random.Generator) -> list[Still]:
        """The same objects twice."""
        stills = _opened(self.shards[rng.integers(len(self.shards))])
        first = 2 * int(rng.integers(len(stills) // 2))
        return [stills[first], stills[first + 1]]


@dataclass(frozen=True)
class FrameStills:
    """A frame is seen from above, so each of its masks is a footprint, and says nothing of a height."""

    frames: Frames

    def one(self, rng: np.random.Generator) -> tuple[Still, dict[int, Any]]:
        image, labels = self.frames.draw(rng)
        shown = np.unique(labels[labels > 0])[:MOST_OBJECTS]
        labels = ((labels[..., None] == shown) @ np.arange(1, len(shown) + 1)).astype(np.uint8)
        canvas = Canvas(labels.shape, self.frames.span / len(labels))
        rings = [canvas.to_points(_ring(labels == label)) for label in range(1, len(shown) + 1)]
        footprints = np.array(rings, np.float32).reshape(-1, RING_POINTS, 2)
        heights = np.full(len(shown), Setup.object_height)
        return Still(image, canvas, False, labels, np.zeros_like(labels), footprints, heights), {}

    def pair(self, rng: np.random.Generator) -> list[Still]:
        """The augmentation makes two views of it."""
        return [self.one(rng)[0]] * 2


def _ring(pixels: np.ndarray) -> np.ndarray:
    """Points round a region's outer edge."""
    fine = cv2.resize(pixels.view(np.uint8) * np.uint8(255), None, fx=4, fy=4) > 110
    ring = max(cv2.findContours(fine.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0], key=len)
    return (ring[np.arange(RING_POINTS) * len(ring) // RING_POINTS, 0] + 0.5) / 4 - 0.5


Stills = DrawnStills | FrameStills
