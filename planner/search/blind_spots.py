"""Where the tip must not come down, because an object that does not show whole may stand there."""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import cv2
import numpy as np
from scipy.ndimage import map_coordinates

from slotpush.core.geometry import as_complex
from slotpush.planner.perception.detection import touch
from slotpush.planner.perception.scene import Scene

TALLER = 2.0  # times an object's height, from which one before it may hide most of it
UNDERSTATED = 1.5  # times the radius that shows, which the whole object may have


@dataclass(frozen=True)
class BlindSpots:
    scene: Scene

    @cached_property
    def screens(self) -> np.ndarray:
        """The height of the tallest object that hides some of each one's base. That edge is a mere guess."""
        scene, heights = self.scene, np.zeros(len(self.scene))
        if scene.segments is not None and scene.segments.canvas.eye is not None:
            distances = np.linalg.norm(scene.segments.canvas.lean(scene.poses[:, :2]), axis=1)
            for near, far in combinations(distances.argsort().tolist(), 2):
                if touch(scene.objects[near], scene.objects[far]):
                    heights[far] = max(heights[far], scene.objects[near].height)
        return heights

    @cached_property
    def unseen(self) -> np.ndarray:
        """(K,): which objects are hidden, or stand behind one that could hide them."""
        return np.asarray(self.scene.each("hidden") | (self.screens > TALLER * self.scene.each("height")))

    def hold(self, poses: np.ndarray, starts: np.ndarray, reach: float, doubts: np.ndarray) -> np.ndarray:
        """Which starts (C, 2) lie within `reach` of table that does not show, and may hold an unseen object.

        Such an object lies within its `doubts` of where it seems. One that is hidden, and may have been moved
        since it last showed, may be anywhere.
        """
        scene = self.scene
        if not self.unseen.any() or scene.segments is None:
            return np.zeros(len(starts), bool)
        near = (
            np.abs(as_complex(poses) - as_complex(starts)[:, None])
            < UNDERSTATED * scene.radii + doubts + reach
        )
        near |= scene.each("hidden") & scene.each("disturbed")
        room = map_coordinates(self._room, scene.segments.canvas.to_pixels(starts).T[::-1], order=1)
        return np.asarray((near & self.unseen).any(1) & (room < reach))

    @cached_property
    def _room(self) -> np.ndarray:
        """At the segmenter's pixels, the metres to an arm, or to what may hide some of an unseen object."""
        segments, lowest = self.scene.segments, self.scene.each("height")[self.unseen].min()
        assert segments is not None
        things = (*self.scene.objects, *self.scene.obstacles)
        covers = [thing.mask for thing in things if thing.height >= lowest and not thing.hidden]
        bare = sum(covers, segments.foreign) < 0.4
        return (cv2.distanceTransform(bare.view(np.uint8), cv2.DIST_L2, 5) - 0.5) * segments.canvas.pitch
