"""The objects on the table, as one look shows them."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import combinations

import numpy as np

from slotpush.core.encoding.slot_layout import COLOR, POSE, SIZE, SlotLayout
from slotpush.planner.perception.alignment import align, strengths, symmetry_order
from slotpush.planner.perception.detection import Detection, touch
from slotpush.planner.perception.hazards import Hazards
from slotpush.planner.perception.segments import Segments

SIZE_UNIT = 0.8  # the log of a ratio of sizes that counts as much as a mismatch of 1 in the harmonics
DESCRIPTOR_UNIT = 2.2  # and the distance between descriptors that does
HEIGHT_UNIT, HEIGHT_NOISE = 2.5, 0.02  # and the log of a ratio of heights, each with this many metres added
MEASURED_UNIT = 0.5  # the same of heights from depth, which are sure enough to undo a mix-up
LIGHT = (
    0.07  # this much of a difference in colour does not count, or a shadow would swap a disc and a hexagon
)
# Walls and blur disturb the low orders most, and only the sixth tells a hexagon from a disc.
ORDER_WEIGHTS = (0.5, 1.0, 0.6, 0.8, 1.1, 1.3, 2.0, 1.2)  # the last is that of all higher orders


def tones(colors: np.ndarray) -> np.ndarray:
    """Colours (N, 3) with most of their brightness divided out, since that depends on the light."""
    return colors / (colors.max(1, keepdims=True) + 0.05) ** 0.8


@dataclass(frozen=True)
class SeenObject:
    """A library object's yaw is that of its file. An unknown one has no name, and its yaw is 0 as seen."""

    name: str | None
    x: float
    y: float
    yaw: float
    symmetry: int  # the order of rotational symmetry; 0 for round
    radius: float  # of the bounding circle
    color: tuple[int, int, int]
    slot: np.ndarray = field(compare=False, repr=False)
    height: float = 0.0
    # The footprint (P, 2), anticlockwise, about the centroid. All objects of one look have the same P.
    outline: np.ndarray = field(default_factory=lambda: np.zeros((0, 2)), compare=False, repr=False)
    _detection: Detection | None = field(default=None, compare=False, repr=False)


@dataclass(frozen=True, eq=False)
class Scene:
    objects: tuple[Detection, ...]
    layout: SlotLayout
    segments: Segments | None = None
    obstacles: tuple[Detection, ...] = ()  # what reaches in over the rim, or may be no object at all
    hazards: Hazards | None = None
    fixtures: tuple[Detection, ...] = ()  # those of the setup's that have no stated height, as they are seen

    def __len__(self) -> int:
        return len(self.objects)

    def of(self, objects: Iterable[Detection]) -> "Scene":
        return replace(self, objects=tuple(objects))

    def each(self, name: str) -> np.ndarray:
        """One field of every object."""
        return np.array([getattr(found, name) for found in self.objects])

    @cached_property
    def slots(self) -> np.ndarray:
        return self.each("slot").reshape(-1, self.layout.size)

    @cached_property
    def poses(self) -> np.ndarray:
        return self.slots[:, POSE]

    @cached_property
    def outlines(self) -> np.ndarray:
        """(K, P, 2): the slots' own points, which are in no order and include those of holes."""
        return self.layout.outlines(self.slots)

    @cached_property
    def radii(self) -> np.ndarray:
        return np.linalg.norm(self.outlines, axis=2).max(1)

    @cached_property
    def near(self) -> np.ndarray:
        """(K, K): which two objects' bounding circles overlap."""
        apart = np.linalg.norm(self.poses[:, None, :2] - self.poses[:, :2], axis=2)
        return (apart < self.radii[:, None] + self.radii) & ~np.eye(len(self), dtype=bool)

    @cached_property
    def crowded(self) -> np.ndarray:
        """(K,): which objects may be partly hidden, since they touch another in the picture."""
        crowded = np.asarray(self.near.any(1))
        if self.segments is not None and self.segments.canvas.eye is not None:
            for a, b in combinations(range(len(self)), 2):
                if not (crowded[a] and crowded[b]) and touch(self.objects[a], self.objects[b]):
                    crowded[[a, b]] = True
        return crowded

    @cached_property
    def spectra(self) -> np.ndarray:
        return self.layout.spectra(self.slots)

    @cached_property
    def blur(self) -> np.ndarray:
        return self.each("blur")

    @cached_property
    def symmetry(self) -> np.ndarray:
        return symmetry_order(strengths(self.spectra), self.blur)

    @cached_property
    def tones(self) -> np.ndarray:
        return tones(self.slots[:, COLOR])

    def compare_colors(self, other: "Scene") -> np.ndarray:
        """From 0 to 1, for each pair. It only picks among objects: a box's four sides may all differ."""
        if not (len(self) and len(other)) or any(
            found.palette is None for found in self.objects + other.objects
        ):
            return np.zeros((len(self), len(other)))
        return np.sqrt((1 - self.each("palette") @ other.each("palette").T).clip(0))

    def compare_heights(self, other: "Scene") -> np.ndarray:
        """The log of their ratio, for each pair."""
        return np.log((self.each("height")[:, None] + HEIGHT_NOISE) / (other.each("height") + HEIGHT_NOISE))

    def mismatch(self, other: "Scene", unlike: np.ndarray | None = None) -> np.ndarray:
        """The cost of taking each pair for one object: from their unlikeness, colours and heights."""
        if not (len(self) and len(other)):
            return np.zeros((len(self), len(other)))
        unlike = self.compare(other, light=LIGHT)[1] if unlike is None else unlike
        taller = np.square(self.compare_heights(other) / MEASURED_UNIT).clip(max=0.5)
        measured = np.outer(self.each("measured"), other.each("measured"))
        return np.asarray(unlike**2 + self.compare_colors(other) ** 2 + measured * taller)

    def compare(
        self, other: "Scene", color_weight: float = 1.0, light: float = 0.0
    ) -> tuple[np.ndarray, np.ndarray]:
        """For each of these objects and each of the other's: the aligning turn, and how unlike they are.

        With a `color_weight` of 0, only their footprints count.
        `light` is the difference in colour that is put down to the light.
        """
        weights = np.take(ORDER_WEIGHTS, np.arange(self.layout.orders), mode="clip")
        turn, mismatch = align(weights * self.spectra[:, None], weights * other.spectra[None])
        # A flat model has no descriptors, and a library's drawing has only a colour.
        if (
            len(self)
            and len(other)
            and all(found.descriptor is not None for found in self.objects + other.objects)
        ):
            ours, theirs = (scene.each("descriptor") / DESCRIPTOR_UNIT for scene in (self, other))
        else:
            ours, theirs = self.tones, other.tones
        color = np.maximum(np.linalg.norm(ours[:, None] - theirs, axis=2) - light, 0)
        size = np.log((self.slots[:, None, SIZE] + 1e-6) / (other.slots[:, SIZE] + 1e-6))
        squares = mismatch**2 + (color_weight * color) ** 2 + (size / SIZE_UNIT) ** 2
        if color_weight and all(scene.segments and scene.segments.canvas.eye for scene in (self, other)):
            squares += (self.compare_heights(other) / HEIGHT_UNIT) ** 2
        return turn, np.sqrt(squares)
