"""Objects into a region."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import shapely

from slotpush.core.errors import SlotpushError, require
from slotpush.core.geometry import as_complex, depth_in
from slotpush.core.setup import MAX_COORDINATE
from slotpush.planner.goals.arguments import Which, check_object, listed
from slotpush.planner.goals.condition import Look, Verdict
from slotpush.planner.goals.cost import Cost, with_bonus
from slotpush.planner.perception.detection import evenly
from slotpush.planner.search.detours import Detour

MAX_CORNERS = 64
ROOM = 0.005  # m more than the margin that the search aims for, since predictions err
INWARD = 0.15  # of the distance to the region's middle; an early object then leaves the rim to later ones
GROUP, STRAGGLER = 0.07, 2.0  # m within which objects go with one stroke; and the weight of one alone
POINTS = 24  # of each outline, in the cost


@dataclass(frozen=True)
class Inside:
    """Each of `objects` lies wholly in `polygon`, a list of (x, y) in the table frame.

    A name stands for every object of that name, and None for every object on the table.
    """

    objects: Iterable[Which] | None
    polygon: Sequence[Sequence[float]]

    def __post_init__(self) -> None:
        if self.objects is not None:
            objects = listed(self.objects, "Inside's `objects`")
            require(objects, "Inside needs at least one object.")
            for which in objects:
                check_object(which, "Inside")
            object.__setattr__(self, "objects", objects)
        object.__setattr__(self, "polygon", _corners(self.polygon))

    @property
    def subjects(self) -> Sequence[Which] | None:
        return None if self.objects is None else tuple(self.objects)

    @cached_property
    def _shape(self) -> shapely.Polygon:
        return shapely.Polygon(self.polygon)

    @cached_property
    def _ring(self) -> np.ndarray:
        return np.array(self.polygon)

    def judge(self, look: Look, rows: Sequence[int]) -> Verdict:
        rows = list(rows)
        footprints = look.footprints[rows]
        out = ~shapely.contains(self._shape, shapely.buffer(footprints, look.margins[rows]))
        usable = self._shape.intersection(shapely.Polygon(look.setup.workspace.corners)) - look.barred
        errors = np.zeros(len(look.scene))
        outlines = (as_complex(look.scene.objects[row].outline) for row in rows)
        errors[rows] = [max(-depth_in(self._ring, outline).min(), 0) for outline in outlines]
        return Verdict(
            self._cost(look, rows, self._shape if usable.is_empty else usable),
            f"{out.sum()} of {len(rows)} objects are not inside the region" if out.any() else None,
            rows,
            _misfit(look, rows, usable) if out.any() else None,
            errors,
            [self._ring],
        )

    def _cost(self, look: Look, rows: list[int], usable: shapely.Geometry) -> Cost:
        outlines = as_complex(np.array([evenly(look.objects[row].outline, POINTS) for row in rows]))
        rooms, now = look.margins[rows] + ROOM, look.scene.poses[rows]
        middle = complex(*shapely.maximum_inscribed_circle(usable, 0.002).coords[0])
        radius, goal = float(look.scene.radii[rows].max()), np.array([middle.real, middle.imag])
        detour = Detour(goal, radius, look.regions, look.setup.workspace) if look.regions else None

        def each(poses: np.ndarray, which: np.ndarray) -> np.ndarray:
            places = as_complex(poses)
            depths = depth_in(self._ring, outlines[which] * np.exp(1j * poses[:, 2:]) + places[:, None])
            outside = np.maximum(rooms[which] - depths.min(1), 0)
            straight = np.abs(places - middle)
            round_about = np.maximum(detour.to_go(poses[:, :2]) - straight, 0) if detour else 0
            return (
                with_bonus(outside, ROOM) + INWARD * straight + round_about * np.minimum(outside / radius, 1)
            )

        at_rest, weights = each(now, np.arange(len(rows))), self._weights(as_complex(now))

        def cost(poses: np.ndarray) -> np.ndarray:
            # A push moves few objects, so only those are measured again.
            poses, costs = poses[:, rows], np.tile(at_rest, (len(poses), 1))
            moved = np.nonzero((poses != now).any(2))
            costs[moved] = each(poses[moved], moved[1])
            return costs @ weights

        return cost

    def _weights(self, places: np.ndarray) -> np.ndarray:
        """A straggler counts for more than one of a group, since it would cost a stroke of its own."""
        out = depth_in(self._ring, places) < 0
        company = np.exp(-np.square(np.abs(places[:, None] - places) / GROUP)) @ out
        return np.where(out, STRAGGLER / company.clip(1, 3 * STRAGGLER), 1)


def _misfit(look: Look, rows: list[int], usable: shapely.Geometry) -> str | None:
    """Why the objects cannot all fit in the part of the region that they may enter, if they plainly can't."""
    if usable.area == 0:
        return "The region lies outside the workspace or in a keep-out region."
    footprints = look.footprints[rows]
    if (needed := shapely.area(footprints).sum()) > usable.area:
        return f"The objects cover {1e4 * needed:.0f} cm², but the region has only {1e4 * usable.area:.0f}."
    shapes = [usable, *shapely.buffer(footprints, look.margins[rows])]
    inner = shapely.length(shapely.maximum_inscribed_circle(shapes, 0.0005))
    outer = shapely.minimum_bounding_radius(shapes)
    if (large := (inner[1:] > inner[0] + 0.0005) | (outer[1:] > outer[0])).any():
        return f"The region is too small for {look.name(rows[large.argmax()])}."
    return None


def _corners(polygon: object) -> tuple[tuple[float, float], ...]:
    form = f"Inside's `polygon` is a list of 3 to {MAX_CORNERS} corners, each (x, y) in metres"
    try:
        corners = np.array(polygon, float)
    except (TypeError, ValueError) as error:
        raise SlotpushError(f"{form}, not {polygon!r:.60}.") from error
    require(
        corners.shape[1:] == (2,) and 3 <= len(corners) <= MAX_CORNERS and np.isfinite(corners).all(),
        f"{form}, not {polygon!r:.60}.",
    )
    require(
        np.abs(corners).max() <= MAX_COORDINATE,
        f"Inside's `polygon` reaches over {MAX_COORDINATE:g} m from the workspace's centre. "
        "Is it in millimetres? Give it in metres.",
    )
    require(
        shapely.Polygon(corners).is_valid,
        "Inside's `polygon` crosses itself or has no area. List its corners in order round its edge.",
    )
    return tuple((x, y) for x, y in corners.tolist())
