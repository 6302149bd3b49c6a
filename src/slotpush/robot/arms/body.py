"""What an arm's links would touch: the table, the fixtures and the objects. The checks are MuJoCo's."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import mujoco
import numpy as np
import shapely

from slotpush.core.arm.kinematics import Kinematics
from slotpush.core.arm.shapes import Shapes
from slotpush.core.arm.urdf import TIP
from slotpush.core.setup import Setup
from slotpush.planner.waypoints import table_pose
from slotpush.robot.interfaces import Unreachable

MARGIN = 0.005  # m round every object and fixture, on top of the tip's error
HEIGHT_ERROR = 0.15  # the share by which an object may be taller than it was seen
HEADROOM = 0.02  # m by which a travel height clears an object, or a fixture that has no height
GRAZE = 0.003  # m by which the pusher may lean on an object, or an overlap that is being left may deepen
STEP = 0.015  # rad between the poses that are checked
LEVEL = 0.002  # m of climb, below which a line is a stroke
SHOULDER = 2  # so many links stay by the base, which may well stand in a fixture
_TABLE, _SOLIDS = 1, 2  # MuJoCo's bits for what may collide

Prism = tuple[np.ndarray, float]  # an outline (P, 2) in the table frame, and a height
Overlaps = dict[tuple[str, int], float]  # the depth of a link in a solid; the table is solid -1


class _Solid(NamedTuple):
    name: str
    footprint: shapely.Polygon
    height: float


class Body:
    """An arm's shapes, and what stands still round it."""

    def __init__(self, arm: Kinematics, setup: Setup, park: np.ndarray) -> None:
        self.arm, self.setup, self.park, pusher = arm, setup, park, setup.pusher
        shapes = Shapes(arm, pusher.tool)
        self.hulls = {**shapes.links, TIP: [shapes.pusher]}
        self.fixtures = [
            _solid("fixture", fixture.corners, fixture.height or pusher.travel_height - HEADROOM)
            for fixture in setup.fixtures
        ]


class Surroundings:
    """A body among the objects of one look. Each is a prism on the convex hull of its outline."""

    def __init__(self, body: Body, objects: Sequence[Prism] = (), travel_height: float = 0.0) -> None:
        """No object is taken to be taller than the planner has allowed for in `travel_height`."""
        self._body, self._table = body, table_pose(body.setup)
        self._margin = MARGIN + body.setup.pusher.tip_error
        seen = [
            _solid("object", outline, max(height, min(height * (1 + HEIGHT_ERROR), travel_height - HEADROOM)))
            for outline, height in objects
        ]
        self._solids, self._objects = [*seen, *body.fixtures], range(len(seen))
        self._model = self._compile()
        self._data = mujoco.MjData(self._model)
        self._owners = [self._model.body(number).name for number in self._model.geom_bodyid]
        self._placed, self._shifts = self._data.mocap_pos.copy(), np.zeros((len(self._solids), 2))
        # A capsule is wider than its link, so a parked arm may seem to be in the table, or in its own stand.
        shoulder = body.arm.chain.links[:SHOULDER]
        self._parked = {
            (link, solid): depth
            for (link, solid), depth in self._overlaps(body.park).items()
            if solid < 0 or (link in shoulder and solid not in self._objects)
        }

    def clear(self, poses: np.ndarray) -> np.ndarray:
        """Angles (N, J) -> whether no link but the pusher touches anything, with the objects as seen."""
        self._shift(0 * self._shifts)
        found = (self._beyond(self._overlaps(angles), self._parked) for angles in poses)
        return np.array([all(link == TIP for link, _ in pairs) for pairs in found], bool)

    def check(self, paths: Sequence[np.ndarray], as_seen: bool) -> None:
        """Raise `Unreachable` if a link touches anything along these paths (T, J), which follow one another.

        The objects start as they were seen, or else where the last paths that were checked left them.
        An arm that starts in contact may leave it.
        """
        shifts = self._shifts * (not as_seen)
        self._shift(shifts)
        leaving, pusher = self._overlaps(paths[0][0]), self._body.setup.pusher
        low = (pusher.push_height + pusher.travel_height) / 2
        for path in paths:
            start, end = (self._tip(angles) for angles in path[[0, -1]])
            lower = [k for k in self._objects if min(start[2], end[2]) < self._solids[k].height]
            stroke = end[2] < low and abs(end[2] - start[2]) < LEVEL < np.linalg.norm(end - start)
            # Where the tip may come down is the planner's choice, and that may be in an object's hollow.
            touchable = [k for k in lower if stroke or self._under(end, k, shifts[k])]
            for angles in _closely(path):
                overlaps = self._overlaps(angles)
                leaving = {pair: depth for pair, depth in leaving.items() if pair in overlaps}
                for link, solid in self._beyond(overlaps, self._parked | leaving):
                    if link != TIP or solid not in touchable:
                        part = "The pusher" if link == TIP else f"The link `{link}`"
                        name = "the table" if solid < 0 else self._solids[solid].name
                        raise Unreachable(f"{part} would touch {name}.")
            if stroke and lower:
                shifts = shifts.copy()
                for k in lower:
                    shifts[k] += self._pushed(k, start[:2] - shifts[k], end[:2] - shifts[k])
                self._shift(shifts)
        self._shifts = shifts

    def _beyond(self, overlaps: Overlaps, excused: Overlaps) -> list[tuple[str, int]]:
        """The overlaps that count. The pusher needs no margin, since it is sent up to things."""

        def allowed(link: str, solid: int) -> float:
            own = self._margin + GRAZE * (solid in self._objects) if link == TIP else 0.0
            return max(own, excused.get((link, solid), -GRAZE) + GRAZE)

        return [pair for pair, depth in overlaps.items() if depth > allowed(*pair)]

    def _overlaps(self, angles: np.ndarray) -> Overlaps:
        self._data.qpos[:] = angles
        mujoco.mj_kinematics(self._model, self._data)
        mujoco.mj_collision(self._model, self._data)
        overlaps: Overlaps = {}
        if self._data.ncon:
            for geoms, distance in zip(self._data.contact.geom, self._data.contact.dist, strict=True):
                link, solid = geoms if self._model.geom_contype[geoms[0]] else geoms[::-1]
                pair = self._owners[link], int(self._model.body_mocapid[self._model.geom_bodyid[solid]])
                overlaps[pair] = max(overlaps.get(pair, 0.0), -distance)
        return overlaps

    def _tip(self, angles: np.ndarray) -> np.ndarray:
        return self._table.inverse().apply(self._body.arm.forward(angles)[0])

    def _under(self, tip: np.ndarray, k: int, shift: np.ndarray) -> bool:
        solid = self._solids[k]
        near = solid.footprint.distance(shapely.Point(tip[:2] - shift)) < self._body.setup.pusher.tool.span
        return bool(near and tip[2] < solid.height)

    def _pushed(self, k: int, start: np.ndarray, end: np.ndarray) -> np.ndarray:
        """How far an object has moved if it stays just ahead of the pusher, which must then rise past it."""
        along, tool = (end - start) / np.linalg.norm(end - start), self._body.setup.pusher.tool
        front = end + tool.radius * along
        lane = shapely.LineString([start, front]).buffer(tool.span, cap_style="flat")
        struck = shapely.get_coordinates(lane & self._solids[k].footprint)
        return along * ((front - struck) @ along).max(initial=0.0)

    def _shift(self, shifts: np.ndarray) -> None:
        axes = (self._body.arm.base.rotation * self._table.rotation).as_matrix()
        self._data.mocap_pos[:] = self._placed + shifts @ axes[:, :2].T

    def _compile(self) -> mujoco.MjModel:
        arm = self._body.arm
        spec, table = mujoco.MjSpec.from_string(arm.chain.urdf), arm.base @ self._table
        place = {"pos": table.xyz, "quat": np.roll(table.xyzw, 1)}

        def add(owner: mujoco.MjsBody, points: np.ndarray, hits: int, hit_by: int) -> None:
            mesh = spec.add_mesh(name=str(len(spec.meshes)), uservert=points.ravel())
            owner.add_geom(
                type=mujoco.mjtGeom.mjGEOM_MESH, meshname=mesh.name, contype=hits, conaffinity=hit_by
            )

        spec.worldbody.add_geom(
            type=mujoco.mjtGeom.mjGEOM_PLANE, size=(1, 1, 1), contype=0, conaffinity=_TABLE, **place
        )
        for link, hulls in self._body.hulls.items():
            for hull in hulls:
                add(spec.body(link), hull, _SOLIDS | _TABLE * (link not in (TIP, arm.chain.links[0])), 0)
        for solid in self._solids:
            ring = shapely.get_coordinates(solid.footprint.buffer(self._margin, quad_segs=3))[:-1]
            ends = [np.insert(ring, 2, z, axis=1) for z in (0, solid.height + self._margin)]
            add(spec.worldbody.add_body(mocap=True, **place), np.vstack(ends), 0, _SOLIDS)
        return spec.compile()


def _solid(kind: str, outline: np.ndarray, height: float) -> _Solid:
    footprint = shapely.MultiPoint(outline).convex_hull.simplify(0.0005)
    return _Solid(
        f"the {kind} at ({footprint.centroid.x:.3f}, {footprint.centroid.y:.3f})", footprint, height
    )


def _closely(path: np.ndarray) -> np.ndarray:
    steps = [np.linspace(a, b, 2 + int(np.abs(b - a).max() / STEP))[1:] for a, b in pairwise(path)]
    return np.vstack([path[:1], *steps])
