"""The task `free`: a pile that hems its first object in, and the truth about grasping that object."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import shapely

from slotpush.core.errors import SlotpushError
from slotpush.core.geometry import place
from slotpush.core.library.entries import PALETTE
from slotpush.core.setup import Setup
from slotpush.sim.objects.part import Part
from slotpush.sim.objects.shapes import generate_part
from slotpush.sim.piles import GOLDEN_ANGLE, packed
from slotpush.sim.table import footprints

SIZES = (0.045, 0.08)  # m across
SPARE = 0.008  # m between each finger and the target, when that stands alone
GAP = 0.001  # m from each object to the pile that it joins
ROOM = 0.04  # m from the pile to the edge or a region
OFF_CENTRE = 0.005  # m from the centroid, within which a grasp counts
YAWS = np.radians(np.arange(0, 180, 2))
_SQUARE = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)])
_TRIES = 200


@dataclass(frozen=True)
class Gripper:
    opening: float
    finger: tuple[float, float]  # width and thickness

    def overlaps(self, shapes: np.ndarray, grasps: np.ndarray) -> np.ndarray:
        """For grasps (G, 3): the area of the first shape under the fingers, and of others under any part."""
        (width, thickness), half = self.finger, self.opening / 2
        spans = [(0, half + thickness), *((side * (half + thickness / 2), thickness / 2) for side in (1, -1))]
        whole, *fingers = (
            shapely.polygons(place(_SQUARE * (s, width / 2) + (x, 0), grasps)) for x, s in spans
        )
        own = shapely.area(shapely.intersection(fingers, shapes[0])).sum(0)
        return own + shapely.area(shapely.intersection(whole, shapely.union_all(shapes[1:])))

    def shortfall(self, shapes: np.ndarray, pose: np.ndarray) -> float:
        """How deep, in metres, things lie under a finger at the best yaw. It is 0 if a grasp is clear."""
        grasps = np.column_stack([np.tile(pose[:2], (len(YAWS), 1)), pose[2] + YAWS])
        return float(self.overlaps(shapes, grasps).min()) / self.finger[0]

    def is_clear(self, shapes: np.ndarray, pose: np.ndarray, grasp: Sequence[float]) -> bool:
        """Whether this x, y and yaw are over the first shape, whose pose is given, and touch nothing."""
        centred = np.hypot(*pose[:2] - grasp[:2]) <= OFF_CENTRE
        return bool(centred and self.overlaps(shapes, np.array([grasp]))[0] == 0)


def pile_parts(count: int, gripper: Gripper, rng: np.random.Generator) -> list[Part]:
    """Shapes that are convex and not. The gripper fits round the first."""
    narrower, origin = replace(gripper, opening=gripper.opening - 2 * SPARE), np.zeros(3)
    parts: list[Part] = []
    for color in np.resize(rng.permutation(len(PALETTE)), count):
        part = generate_part(rng, rng.uniform(*SIZES))
        while not parts and narrower.shortfall(np.array([part.polygon]), origin):
            part = generate_part(rng, rng.uniform(*SIZES))
        parts.append(replace(part, name=f"piece_{len(parts)}" if parts else "target", color=PALETTE[color]))
    return parts


def lay_pile(parts: Sequence[Part], gripper: Gripper, setup: Setup, rng: np.random.Generator) -> np.ndarray:
    """Poses (K, 3). Each object slides in towards the first until it all but touches the pile."""
    allowed = shapely.Polygon(setup.workspace.corners).buffer(-ROOM)
    for region in setup.regions:
        allowed -= shapely.Polygon(region.corners).buffer(ROOM)
    for _ in range(_TRIES):
        yaws = rng.uniform(-np.pi, np.pi, len(parts))
        poses = packed(parts, yaws, yaws[0] + GOLDEN_ANGLE * np.arange(len(parts)), GAP)
        poses[:, :2] += rng.uniform(-0.3, 0.3, 2) * setup.workspace.half
        shapes = footprints(parts, poses)
        if shapely.contains(allowed, shapes).all() and gripper.shortfall(shapes, poses[0]) > GAP:
            return poses
    raise SlotpushError(
        f"These {len(parts)} objects make no pile that hems the first one in and fits the workspace. "
        "Use 6 to 11 objects, or a larger workspace."
    )
