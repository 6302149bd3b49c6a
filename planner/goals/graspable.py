"""Room for a parallel gripper to come down round an object.

In the gripper's own frame the jaws close along x, and the object's centroid is the origin.
"""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass

import numpy as np
import shapely

from slotpush.core.errors import require, require_within
from slotpush.core.geometry import as_complex, rotate, wrap_angle
from slotpush.planner.goals.arguments import Which, check_number, check_object, listed
from slotpush.planner.goals.condition import Look, Verdict, margin
from slotpush.planner.goals.cost import Cost, with_bonus
from slotpush.planner.perception.detection import evenly, polygon
from slotpush.planner.plan import Grasp

OPENINGS = (0.005, 0.3)
FINGER_SIDES = (0.001, 0.1)
YAWS = np.radians(np.arange(0, 180, 2.5))
SEARCHED_YAWS = 12  # of those at which the jaws fit round the object
ROOM = 0.008  # m more than the margin that the search aims for, since predictions err
AMPLE = 0.006  # m of room past the margins; of grasps that have it, the narrowest is best
PARTING = 0.02  # m by which it should move off an object that the frame does not tell it from
WHOLE = 0.8  # the least share of its slot's pixels that an object to be grasped has
SPACING = 0.007  # m between the points of an outline, in the cost
_SQUARE = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)])


@dataclass(frozen=True)
class Graspable:
    """An open gripper can come down round `object`, and touch nothing.

    `opening` is the gap between the jaws, and `finger` a finger's width and thickness, all in metres.
    A name that several objects share stands for any one of them.
    """

    object: Which
    _: KW_ONLY
    opening: float
    finger: tuple[float, float]

    def __post_init__(self) -> None:
        check_object(self.object, "Graspable")
        finger = listed(self.finger, "Graspable's `finger`")
        require(len(finger) == 2, f"Graspable's `finger` is (width, thickness), not {finger}.")
        object.__setattr__(self, "finger", finger)
        sizes = [("opening", self.opening, OPENINGS), *(("finger", side, FINGER_SIDES) for side in finger)]
        for name, value, limits in sizes:
            check_number(value, f"Graspable's `{name}`")
            require_within(f"Graspable's `{name}`", value, *limits, "metres")

    @property
    def subjects(self) -> Sequence[Which]:
        return (self.object,)

    def judge(self, look: Look, rows: Sequence[int]) -> Verdict:
        return min(
            (self._judge(look, row) for row in rows),
            key=lambda one: (one.grasp is None, bool(one.impossible), one.cost(look.scene.poses[None])[0]),
        )

    def _judge(self, look: Look, row: int) -> Verdict:
        (width, thickness), footprint = self.finger, look.footprints[row]
        centre, error = look.scene.poses[row, :2], look.setup.pusher.tip_error
        half = np.array([self.opening / 2 + thickness, width / 2])

        def rectangles(x: float, size: tuple[float, float] | np.ndarray) -> np.ndarray:
            return rotate(_SQUARE * size + (x, 0), YAWS[:, None]) + centre

        fingers = [rectangles(side * (half[0] - thickness / 2), (thickness / 2, half[1])) for side in (1, -1)]
        held = shapely.intersection(shapely.polygons(rectangles(0, (self.opening / 2, half[1]))), footprint)
        gaps = shapely.distance(shapely.polygons(fingers), footprint).min(0) * (shapely.area(held) > 0)
        fit = gaps - look.margins[row] - error
        room = _room(rectangles(0, half), look, row) - error
        # A sharper look may show that the jaws fit after all, so the best yaws are pursued even if none does.
        fitting = np.flatnonzero(fit >= min(fit.max(), ROOM / 4))
        rest = _rest_of_slot(look, row)
        mates = [k for k, t in enumerate(look.scene.objects) if (t.mask * rest).sum() > t.mask.sum() / 2]
        cost = _cost(look, row, half, YAWS[fitting[:: -(len(fitting) // -SEARCHED_YAWS)]], mates)
        spare = np.minimum(fit, room)
        everything = range(len(look.scene))
        if spare.max() > 0 and not np.any(rest):
            best = np.lexsort([-gaps, -np.minimum(spare, AMPLE)])[0]
            grasp = Grasp(float(centre[0]), float(centre[1]), float(wrap_angle(YAWS[best], 2)))
            return Verdict(cost, None, everything, shapes=[finger[best] for finger in fingers], grasp=grasp)
        impossible = None
        if gaps.max() == 0 or (fit.max() <= 0 and room[fitting].max() > ROOM):
            impossible = f"Jaws that open {self.opening:g} m do not fit safely round {look.name(row)}."
        best = fitting[room[fitting].argmax()]
        lacking = f"there is no room yet to grasp {look.name(row)}"
        return Verdict(cost, lacking, everything, impossible, shapes=[finger[best] for finger in fingers])


def _rest_of_slot(look: Look, row: int) -> np.ndarray:
    """The pixels that the frame reads as one with an object, if the prediction alone cut it from them."""
    own, segments = look.scene.objects[row].mask, look.scene.segments
    slots = [mask for mask in (segments.masks if segments else ()) if (mask * own).sum() > own.sum() / 2]
    return sum(((mask - own).clip(0) for mask in slots if own.sum() <= WHOLE * mask.sum()), 0 * own)


def _room(grippers: np.ndarray, look: Look, row: int) -> np.ndarray:
    """From each gripper's corners (Y, 4, 2) to all but the object itself, less the margins."""
    scene, others = look.scene, np.arange(len(look.scene)) != row
    shapes = [
        *look.footprints[others],
        *(polygon(found.outline) for found in scene.obstacles),
        *(shapely.Polygon(region.corners) for region in look.regions),
        *shapely.points(look.strays),
    ]
    margins = np.r_[
        look.margins[others],
        margin([found.error for found in scene.obstacles]),
        np.zeros(len(look.regions) + len(look.strays)),
    ]
    gaps = shapely.distance(shapely.polygons(grippers)[:, None], np.array(shapes, object)) - margins
    # Nothing is known of what stands outside the workspace.
    return np.minimum(gaps.min(1, initial=np.inf), look.setup.workspace.clearance(grippers).min(1))


def _cost(look: Look, row: int, half: np.ndarray, yaws: np.ndarray, mates: list[int]) -> Cost:
    """How deep other outlines lie in the gripper, summed along them, at the yaw that has least of that.

    The object must also part from its `mates`, which share its slot.
    """
    parted = np.abs(as_complex(look.scene.poses[mates] - look.scene.poses[row])) + PARTING
    rings = [_spaced(seen.outline) for seen in look.objects]
    owners = np.repeat(np.arange(len(rings)), list(map(len, rings)))
    outlines, owners = np.concatenate(rings)[owners != row], owners[owners != row]
    fixed = np.concatenate([as_complex(look.strays), *(_spaced(o.outline) for o in look.scene.obstacles)])
    room = ROOM + look.setup.pusher.tip_error
    rooms = (room + np.r_[look.margins[owners], np.zeros(len(fixed))]).astype(np.float32)
    backs, (length, width) = np.exp(-1j * yaws).astype(np.complex64), half.tolist()
    rim = _spaced(_SQUARE * half, 4 * SPACING) / backs[:, None]

    def cost(poses: np.ndarray) -> np.ndarray:
        places, turns = as_complex(poses), np.exp(1j * poses[..., 2]).astype(np.complex64)
        centre, turn = places[:, row, None], turns[:, row, None]
        points = np.hstack([outlines * turns[:, owners] + places[:, owners], np.tile(fixed, (len(poses), 1))])
        points = (points - centre) / turn
        rows, near = np.nonzero(np.abs(points) < np.hypot(length + rooms, width + rooms))
        local = points[rows, near, None] * backs
        depths = np.minimum(length - np.abs(local.real), width - np.abs(local.imag)) + rooms[near, None]
        blocked = np.zeros((len(poses), len(yaws)))
        some, firsts = np.unique(rows, return_index=True)
        blocked[some] = np.add.reduceat(np.maximum(depths, 0), firsts) * SPACING / (2 * (width + room))
        edge = centre[..., None] + turn[..., None] * rim
        edge = np.stack([edge.real, edge.imag], -1)
        gaps = np.min([look.setup.workspace.clearance(edge), *(r.distance(edge) for r in look.regions)], 0)
        blocked += np.maximum(room - gaps.min(2), 0)
        close = np.maximum(parted - np.abs(places[:, mates] - centre), 0).sum(1)
        return with_bonus(blocked.min(1) + close, ROOM)

    return cost


def _spaced(ring: np.ndarray, spacing: float = SPACING) -> np.ndarray:
    """Points x + iy about that far apart round a ring."""
    return as_complex(evenly(ring, int(polygon(ring).length / spacing) + 4))
