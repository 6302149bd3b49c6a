"""A goal that names no pose. At each look it judges the table, and gives a cost and a verdict."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np
import shapely
from numpy.typing import ArrayLike

from slotpush.core.setup import KeepOut, Setup
from slotpush.planner.goals.arguments import Which
from slotpush.planner.goals.cost import Cost
from slotpush.planner.perception.detection import polygon
from slotpush.planner.perception.scene import Scene, SeenObject
from slotpush.planner.perception.segments import grown
from slotpush.planner.plan import Grasp

# A footprint may truly reach this many metres past its outline, and this many times its expected error more.
# The first is for corners, which the encoder rounds off.
MARGIN = (0.003, 2.0)


@dataclass(frozen=True, eq=False)
class Look:
    """The table as one frame shows it. `objects` are the scene's, in its order."""

    scene: Scene
    objects: Sequence[SeenObject]
    setup: Setup
    regions: Sequence[KeepOut]

    @cached_property
    def footprints(self) -> np.ndarray:
        """(K,) polygons in the table frame."""
        return np.array([polygon(found.outline) for found in self.scene.objects])

    @cached_property
    def margins(self) -> np.ndarray:
        """(K,): the metres that a test of being met must leave round each footprint."""
        return margin(self.scene.each("error"))

    @cached_property
    def strays(self) -> np.ndarray:
        """The places (N, 2) that depth or a view from above shows to be taken, and no footprint holds."""
        segments, hazards = self.scene.segments, self.scene.hazards
        if segments is None or hazards is None:
            return np.zeros((0, 2))
        if segments.canvas.eye is not None:
            return hazards.beyond(self.footprints)
        canvas, left = segments.canvas, segments.coverage > 0.5
        held = shapely.union_all(shapely.buffer(self.footprints, canvas.pitch / 2))
        left[left] = ~shapely.contains_xy(held, canvas.places(left))
        return canvas.places(grown(left, 1))  # a pixel's centre is not its edge

    @cached_property
    def barred(self) -> shapely.Geometry:
        """The keep-out regions and the fixtures."""
        return shapely.union_all([shapely.Polygon(region.corners) for region in self.regions])

    def name(self, row: int) -> str:
        """How a message speaks of an object."""
        seen = self.objects[row]
        return f"{seen.name or 'the object'} at ({seen.x:.3f}, {seen.y:.3f})"


@dataclass(frozen=True)
class Verdict:
    cost: Cost
    lacking: str | None  # what is still wrong, as a clause; None once the goal is met
    witnesses: Sequence[int]  # the objects on whose places the verdict rests
    impossible: str | None = None  # why no push could meet it, as a sentence
    errors: np.ndarray | float = 0.0  # (K,): the metres that each object still has to go
    shapes: Sequence[np.ndarray] = ()  # rings (P, 2) to draw
    grasp: Grasp | None = None


class Condition(Protocol):
    @property
    def subjects(self) -> Sequence[Which] | None:
        """The objects that it is about. None stands for all."""

    def judge(self, look: Look, rows: Sequence[int]) -> Verdict:
        """`rows` are those of its subjects."""


def margin(error: ArrayLike) -> np.ndarray:
    return MARGIN[0] + MARGIN[1] * np.asarray(error)
