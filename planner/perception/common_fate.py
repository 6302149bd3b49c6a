"""Two slots that always move together are parts of one object, such as a drill and its grip."""

from collections import Counter
from itertools import combinations

import numpy as np

from slotpush.planner.perception.detection import Detection, touch
from slotpush.planner.perception.scene import Scene

SAME = 0.025  # m by which the distance between two parts may seem to change, as other sides of them show
CARRIED = 0.02  # m that a push must move both
APART = 4  # the segmenter's pixels between two objects that are surely two
PUSHES = 2  # one push may well move two objects together


class CommonFate:
    """It watches the objects that touch in the goal's picture, for as long as they lie as they do there."""

    def __init__(self, known: Scene) -> None:
        self._known, self._carried = known, Counter[tuple[int, int]]()
        pairs = combinations(range(len(known)), 2)
        self._touching = self._pairs = [pair for pair in pairs if np.isfinite(_spacing(known, pair))]
        self.distinct: set[frozenset[Detection]] = set()  # those that have been seen apart

    def see(self, scene: Scene, before: Scene | None) -> None:
        for pair in self._touching:
            a, b = (scene.objects[row] for row in pair)
            if not (a.hidden or b.hidden or touch(a, b, APART)):
                self.distinct.add(frozenset(self._known.objects[row] for row in pair))
        self._pairs = [
            pair for pair in self._pairs if abs(_spacing(scene, pair) - _spacing(self._known, pair)) < SAME
        ]
        if before is not None:
            ways = scene.poses[: len(self._known), :2] - before.poses[: len(self._known), :2]
            self._carried.update(
                pair for pair in self._pairs if np.hypot(*ways[list(pair)].T).min() > CARRIED
            )

    @property
    def parts(self) -> tuple[int, int] | None:
        """Two rows that have proved to be one object."""
        return next((pair for pair in self._pairs if self._carried[pair] >= PUSHES), None)


def _spacing(scene: Scene, pair: tuple[int, int]) -> float:
    """Between two objects' centroids; NaN unless they show, and touch in the picture."""
    a, b = (scene.objects[row] for row in pair)
    return (
        float(np.hypot(*(a.slot - b.slot)[:2])) if touch(a, b, 1) and not (a.hidden or b.hidden) else np.nan
    )
