"""From a push on the table to a path of the pusher's tip in the robot's frame."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from slotpush.core.camera.calibration import TABLE_FRAME
from slotpush.core.geometry import Push
from slotpush.core.setup import KeepOut, Setup
from slotpush.core.transform import Transform
from slotpush.planner.routing import route

if TYPE_CHECKING:
    from slotpush.planner.perception.scene import Scene


class _Step(NamedTuple):
    x: float
    y: float
    z: float
    speed: float


class Waypoint(_Step):
    """Where the tip goes next, in metres, and the most m/s on the straight line that ends there.

    It unpacks into those four numbers. `yaw` is the way that a blade faces, about z, and None for a rod.
    """

    yaw: float | None = None

    def __new__(cls, x: float, y: float, z: float, speed: float, yaw: float | None = None) -> "Waypoint":
        waypoint = super().__new__(cls, x, y, z, speed)
        waypoint.yaw = yaw
        return waypoint

    def _replace(self, **changes: Any) -> "Waypoint":
        fields: dict[str, Any] = {**self._asdict(), "yaw": self.yaw, **changes}
        return Waypoint(**fields)


def table_pose(setup: Setup) -> Transform:
    """The table in the frame of the waypoints: the robot's, once that is located."""
    located = setup.calibration and setup.calibration.table_pose
    return located or Transform.of(TABLE_FRAME, TABLE_FRAME, Rotation.identity(), np.zeros(3))


def through(points: ArrayLike, speed: float, setup: Setup) -> tuple[Waypoint, ...]:
    """`points` (N, 3) are in the table frame. A blade faces from the first of them to the last."""
    placed = table_pose(setup).apply(points)
    yaw = float(np.arctan2(*(placed[-1] - placed[0])[1::-1])) if setup.pusher.width else None
    return tuple(Waypoint(x, y, z, speed, yaw) for x, y, z in placed.tolist())


def lifted_stroke(push: Push, setup: Setup, travel_height: float) -> tuple[Waypoint, ...]:
    """Above the start, down, along the stroke, and up."""
    start, end, low = push[:2], push[2:], setup.pusher.push_height
    points = [(*start, travel_height), (*start, low), (*end, low), (*end, travel_height)]
    return through(points, setup.pusher.speed, setup)


def level_stroke(
    push: Push, setup: Setup, scene: "Scene", predicted: np.ndarray, regions: Sequence[KeepOut]
) -> tuple[Waypoint, ...]:
    """From home round the objects to the stroke, and home again. Empty if there is no way to it."""
    pusher, (start, end) = setup.pusher, np.reshape(push, (2, 2))
    fixed = [*(found.outline for found in scene.obstacles), *(region.corners for region in regions)]
    before = [*(found.outline for found in scene.objects), *fixed]
    moves = zip(scene.objects, predicted, strict=True)
    after = [found.moved(pose, scene.layout).outline for found, pose in moves]
    home = setup.workspace.corners[0] if pusher.home is None else np.array(pusher.home)
    radius = pusher.radius + pusher.tip_error
    if (there := route(home, start, before, radius, setup.workspace)) is None:
        return ()
    # The prediction may be off, so back out along the stroke, and avoid both where things were and will be.
    # Where there is room, also avoid where they may slip off the tip.
    travels = np.linalg.norm((predicted - scene.poses)[:, :2], axis=1)
    wakes = [
        _wake(np.vstack([before[k], after[k]]), start, end, 2 * scene.radii[k])
        for k in np.flatnonzero(travels > scene.radii)
    ]
    back = route(start, home, [*before, *after, *wakes], radius, setup.workspace) if wakes else None
    if back is None:
        back = route(start, home, [*before, *after], radius, setup.workspace)
    path = np.vstack([there, end, there[::-1] if back is None else back])
    return through(np.insert(path, 2, pusher.push_height, axis=1), pusher.speed, setup)


def _wake(outlines: np.ndarray, start: np.ndarray, end: np.ndarray, width: float) -> np.ndarray:
    """A polygon round all that an object of this width may cover, on either side of a stroke."""
    length = np.linalg.norm(end - start)
    along = (end - start) / length
    across = width * np.array([-along[1], along[0]])
    places = start + min(width, length) * along, end
    sides = [place + hand * across for place in places for hand in (1, -1)]
    return cv2.convexHull(np.vstack([outlines, *sides]).astype(np.float32))[:, 0].astype(float)


def positions(waypoints: Iterable[Waypoint]) -> np.ndarray:
    """(N, 3)."""
    return np.array([waypoint[:3] for waypoint in waypoints], float).reshape(-1, 3)
