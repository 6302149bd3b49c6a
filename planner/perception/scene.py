"""What the planner sees in one image."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from slotpush.core.encoding.slot_layout import COLOR, POSE, SIZE, SlotLayout
from slotpush.planner.model import Model
from slotpush.planner.perception.alignment import align, strengths, symmetry_order
from slotpush.planner.perception.mask_filter import (
    DOUBTFUL_BELOW,
    bodies,
    find_intruders,
    is_bystander,
    is_shade,
    shows_object,
    solidity,
)
from slotpush.planner.plan import Code, Refusal

HAZE = 0.003  # of a mask; trimming less is not worth describing it again
SIZE_UNIT = 0.8  # the log of a ratio of sizes that counts as much as a mismatch of 1 in the harmonics
# Walls and blur disturb the low orders most, and only the sixth tells a hexagon from a disc.
ORDER_WEIGHTS = (0.5, 1.0, 0.6, 0.8, 1.1, 1.3, 2.0, 1.2)  # the last is that of all higher orders


@dataclass(frozen=True)
class SeenObject:
    """A library object's yaw is that of its file. A stranger has no name, and its yaw is 0 as seen."""

    name: str | None
    x: float
    y: float
    yaw: float
    symmetry: int  # the order of rotational symmetry; 0 for round
    radius: float  # of the bounding circle
    color: tuple[int, int, int]
    slot: np.ndarray = field(compare=False, repr=False)


@dataclass(frozen=True, eq=False)
class Scene:
    slots: np.ndarray  # (K, D)
    layout: SlotLayout
    identity: np.ndarray | None = None  # (K, N) logits
    masks: np.ndarray | None = None
    foreign: float = 0.0  # the share of the workspace that shows an arm, a hand or the like
    image: np.ndarray | None = None  # the square that the masks cover

    @classmethod
    def see(cls, model: Model, image: np.ndarray, turns: int = 0, overhanging: bool = False) -> "Scene":
        """`image` is top-down. Shown it after quarter `turns`, the encoder makes other mistakes.

        `overhanging` keeps objects that stand on the workspace's edge.
        """
        image, workspace = model.square(image), model.setup.workspace
        slots, identity, masks, foreign = _perceive(model, image, turns)
        intruders = find_intruders(foreign, image)
        if intruders.any():  # an arm shows from every side, and a patch of odd table seldom does
            others = (_perceive(model, image, turns + more)[3] for more in (1, 2))
            intruders = find_intruders(np.median([foreign, *others], axis=0), image)
        share = intruders.mean() * model.span**2 / (4 * workspace.half.prod())
        scene = cls(slots, model.layout, identity, masks, min(float(share), 1.0), image)
        kept = [
            body
            for mask in masks
            for body in bodies(mask)
            if shows_object(body, intruders) and not is_bystander(body, workspace, model.span, overhanging)
        ]
        if not kept:
            return scene.only([])
        clean = np.stack(kept)
        if turns or clean.shape != masks.shape or (clean.sum((1, 2)) < (1 - HAZE) * masks.sum((1, 2))).any():
            scene = scene.with_masks(model, clean)
        colors = scene.slots[:, COLOR]
        return scene.only([k for k in range(len(clean)) if not is_shade(k, clean, colors, image)])

    def only(self, rows: list[int]) -> "Scene":
        assert self.identity is not None and self.masks is not None
        return replace(self, slots=self.slots[rows], identity=self.identity[rows], masks=self.masks[rows])

    def without_doubtful(self, count: int) -> "Scene":
        """Drop the faintest masks until `count` are left, but none that is solid."""
        if self.masks is None or len(self) <= count:
            return self
        solid = np.array([solidity(mask) for mask in self.masks])
        return self.only(
            np.flatnonzero((solid >= np.sort(solid)[-count]) | (solid > DOUBTFUL_BELOW)).tolist()
        )

    def with_masks(self, model: Model, masks: np.ndarray) -> "Scene":
        assert self.image is not None
        slots, identity = model.describe(self.image, masks)
        return replace(self, slots=slots, identity=identity, masks=masks)

    def __len__(self) -> int:
        return len(self.slots)

    @cached_property
    def poses(self) -> np.ndarray:
        return self.slots[:, POSE]

    @cached_property
    def outlines(self) -> np.ndarray:
        """(K, P, 2)"""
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
    def spectra(self) -> np.ndarray:
        return self.layout.spectra(self.slots)

    @cached_property
    def symmetry(self) -> np.ndarray:
        return symmetry_order(strengths(self.spectra))

    @cached_property
    def tones(self) -> np.ndarray:
        """Colours with most of their brightness divided out, since that depends on the light."""
        colors = self.slots[:, COLOR]
        return colors / (colors.max(1, keepdims=True) + 0.05) ** 0.8

    @cached_property
    def blur(self) -> np.ndarray:
        """How unsure the encoder is of each outline: the mask's grey, for each pixel of its edge."""
        assert self.masks is not None
        edge = sum(np.abs(np.diff(self.masks > 0.5, axis=axis)).sum((1, 2)) for axis in (1, 2))
        return (self.masks * (1 - self.masks)).sum((1, 2)) / np.maximum(edge, 1)

    def compare(self, other: "Scene", color_weight: float = 1.0) -> tuple[np.ndarray, np.ndarray]:
        """For each of these objects and each of the other's: the aligning turn, and how unlike they are."""
        weights = np.take(ORDER_WEIGHTS, np.arange(self.layout.orders), mode="clip")
        turn, mismatch = align(weights * self.spectra[:, None], weights * other.spectra[None])
        color = np.linalg.norm(self.tones[:, None] - other.tones, axis=2)
        size = np.log(self.slots[:, None, SIZE] / other.slots[:, SIZE])
        return turn, np.sqrt(mismatch**2 + (color_weight * color) ** 2 + (size / SIZE_UNIT) ** 2)


def _perceive(model: Model, square: np.ndarray, turns: int) -> list[np.ndarray]:
    """The masks and foreign pixels are turned back. The slots are not."""
    outputs = [output[0] for output in model.perceive([np.rot90(square, turns)])]
    if not all(np.isfinite(output).all() for output in outputs):
        raise Refusal(Code.NON_FINITE, "The encoder gave numbers that are not finite.")
    return outputs[:2] + [np.ascontiguousarray(np.rot90(maps, -turns, (-2, -1))) for maps in outputs[2:]]
