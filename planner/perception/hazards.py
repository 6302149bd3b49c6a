"""What the tip must clear, and where it must not come down. With depth, none of this rests on the slots."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import combinations

import cv2
import numpy as np
import shapely
from scipy.spatial import KDTree

from slotpush.core.camera.canvas import Canvas
from slotpush.core.setup import Workspace
from slotpush.planner.perception.depth import JUMP, steps
from slotpush.planner.perception.detection import Detection, polygon, touch
from slotpush.planner.perception.segments import Segments, grown

TALLEST = 0.3  # m; the limit for an object
TALLEST_UNCALIBRATED = 0.12  # and where no calibration lets a height be seen


@dataclass(frozen=True)
class HazardConfig:
    """Lengths are in metres."""

    raised: tuple[float, float] = (0.006, 5.5)  # above the table, and in deviations of the depth's noise
    margin: float = 0.02  # round the workspace
    hole: float = 0.008  # a narrower gap in the depth is the edge of something that is seen
    glass: float = 0.035  # a wider one may be something that gives no reading
    behind: float = 0.035  # from a footprint, within which the tip comes down only where the table shows
    peeping: float = 0.08  # and from what depth shows outside every footprint, which may go on out of sight
    wire: tuple[float, float] = (0.01, 0.04)  # the most that a faint part is raised, and that it sticks out
    rim: float = 0.004  # by which a point of depth may stray from its object
    doubt: float = 2.0  # times the network's own doubt of a height, by which its bound may be too low
    spare: float = 0.1  # or this share of the bound
    overhead: float = 0.4  # below this lean walls show too little, and the bound grows as they shrink
    storey: float = 0.06  # a slot that is this tall may be only the upper or the lower part of a thing
    cells: int = 256  # along the longer side of the map of room


CONFIG = HazardConfig()


@dataclass(frozen=True, eq=False)
class Hazards:
    ceiling: float  # nothing on the table is taller
    solid: np.ndarray  # (N, 2): what stands up and has no slot. No stroke may touch it
    raised: np.ndarray  # (N, 2): all that stands up
    _canvas: Canvas
    _room: np.ndarray

    def room(self, points: np.ndarray) -> np.ndarray:
        """Metres from points (..., 2) to the nearest place that is not known to be bare table."""
        columns, rows = np.moveaxis(np.nan_to_num(self._canvas.to_pixels(points)).round().astype(int), -1, 0)
        return self._room[rows.clip(0, len(self._room) - 1), columns.clip(0, self._room.shape[1] - 1)]

    def beyond(self, footprints: np.ndarray) -> np.ndarray:
        """What stands up (N, 2) outside these shapes, as where two objects were read as one."""
        covered = shapely.union_all(shapely.buffer(footprints, CONFIG.rim))
        return _thinned(self.raised[~shapely.contains_xy(covered, self.raised)], 3)


def survey(
    segments: Segments, things: Sequence[Detection], workspace: Workspace, fixtures: Sequence[Detection] = ()
) -> Hazards:
    """`things` are the objects and obstacles that were found, and `fixtures` those of no stated height."""
    canvas = segments.canvas
    claimed = grown(
        sum((*(thing.mask for thing in things), *segments.fixtures), 0 * segments.foreign) > 0.3, 2
    )
    ceilings = [_ceiling(thing, canvas) for thing in (*things, *fixtures)]
    tall = [t for t in things if canvas.eye is not None and not t.measured and t.height > CONFIG.storey]
    # From colour alone, two tall slots that touch may be one thing, or one on the other.
    ceilings += [
        min(a.ceiling + b.ceiling, max(_bounds(grown(a.mask + b.mask > 0.5, 1), canvas), default=0))
        for a, b in combinations(tall, 2)
        if touch(a, b)
    ]
    blocked = [canvas.places(segments.foreign > 0.7), *(thing.extent for thing in things)]
    blocked += [_hidden_ground(thing, canvas) for thing in things if canvas.eye is not None]
    solid = raised = np.zeros((0, 2))
    if segments.view.height_map is not None:
        points, pixels = _raised(segments, workspace)
        holes, glass = (
            _holes(segments, workspace, width) & ~claimed for width in (CONFIG.hole, CONFIG.glass)
        )
        loose = points[sum(segments.fixtures, 0 * segments.foreign)[pixels] < 0.1, :2]
        blocked += [points[:, :2], canvas.places(holes), _ground_beside(loose, things, canvas)]
        ceilings += [float(points[:, 2].max(initial=0)), *_bounds(glass, canvas)]
        solid, raised = _thinned(points[~claimed[pixels]], 1), points[:, :2]
    if canvas.eye is not None and segments.faint is not None:  # depth misses a wire too
        blocked.append(_faint_ground(segments, things))
    pitch = float(2 * workspace.half.max() + 2 * CONFIG.margin) / CONFIG.cells
    grid, free = Canvas((CONFIG.cells, CONFIG.cells), pitch), np.ones((CONFIG.cells, CONFIG.cells), np.uint8)
    cells = grid.to_pixels(np.vstack(blocked)).round().astype(int)
    free[tuple(cells[((cells >= 0) & (cells < CONFIG.cells)).all(1)].T[::-1])] = 0
    return Hazards(
        max(ceilings, default=0.0), solid, raised, grid, cv2.distanceTransform(free, cv2.DIST_L2, 5) * pitch
    )


def _thinned(points: np.ndarray, least: int) -> np.ndarray:
    """(N, 2): the cells of the table that hold at least so many of the points."""
    cells, counts = np.unique((points[:, :2] / CONFIG.rim).round(), axis=0, return_counts=True)
    return cells[counts >= least] * CONFIG.rim


@lru_cache(maxsize=40)  # most objects are at rest
def _hidden_ground(thing: Detection, canvas: Canvas) -> np.ndarray:
    """The table (N, 2) that a thing hides just behind it. A low part of it, or of another, may lie there."""
    return _near(canvas.places(thing.mask > 0.5), [thing], CONFIG.behind)


def _ground_beside(raised: np.ndarray, things: Sequence[Detection], canvas: Canvas) -> np.ndarray:
    """The hidden table (N, 2) near those of the points that no footprint holds."""
    footprints = np.array([polygon(t.outline).buffer(3 * CONFIG.rim, quad_segs=2) for t in things], object)
    cells = _thinned(raised, 2)
    if not len(strays := cells[~_within(footprints, cells)]) or not things:
        return np.zeros((0, 2))
    ground = canvas.places(np.sum([thing.mask for thing in things], 0) > 0.5)
    return ground[KDTree(strays).query(ground, distance_upper_bound=CONFIG.peeping)[0] < np.inf]


def _faint_ground(segments: Segments, things: Sequence[Detection]) -> np.ndarray:
    """The table (N, 2) under a wire or a key, which shows beside a thing but too faintly for its mask."""
    assert segments.faint is not None
    masks = sum((thing.mask for thing in things), 0 * segments.foreign)
    faint = segments.faint & ~grown(masks > 0.5, 1)
    places = segments.canvas.places(faint, np.array([[0], [CONFIG.wire[0]]]))
    return _near(places.reshape(-1, 2), things, CONFIG.wire[1])


def _near(places: np.ndarray, things: Sequence[Detection], reach: float) -> np.ndarray:
    hulls = [shapely.linestrings(np.tile(thing.outline, (2, 1))).convex_hull for thing in things]
    near = shapely.buffer(np.array(hulls, object), 1.02 * reach, quad_segs=4)  # its corners are cut
    return np.asarray(places[_within(near, places)])


def _within(shapes: np.ndarray, places: np.ndarray) -> np.ndarray:
    """(N,): which of the places (N, 2) lie in any of the shapes."""
    shapely.prepare(shapes)
    return np.asarray(shapely.contains_xy(shapes[:, None], *places.T).any(0))


def _ceiling(thing: Detection, canvas: Canvas) -> float:
    if thing.measured:
        return thing.height
    if canvas.eye is None:
        return TALLEST_UNCALIBRATED
    # The network's own bound holds for things like those that it knows, and geometry's for anything.
    most = thing.ceiling + CONFIG.doubt * (thing.ceiling - thing.height)
    lean = float(np.linalg.norm(canvas.lean(thing.slot[:2])))
    most = max(most, thing.ceiling * max(CONFIG.overhead / (lean + 1e-6), 1 + CONFIG.spare))
    return max(thing.ceiling, min(max(_bounds(thing.mask > 0.5, canvas), default=0), most))


def _bounds(pixels: np.ndarray, canvas: Canvas) -> list[float]:
    """How tall each region can be: as tall as if its farthest pixel stood right above its nearest."""
    assert canvas.eye is not None
    rings = cv2.findContours(pixels.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    leans = [np.linalg.norm(canvas.lean(canvas.to_points(ring[:, 0])), axis=1) + 1e-6 for ring in rings]
    return [min(canvas.eye[2] * float(1 - lean.min() / lean.max()), TALLEST) for lean in leans]


def raised_above(heights: np.ndarray) -> float:
    """The height from which a point of depth is not the table's. Noise shows in what lies below the table."""
    below = heights[::4, ::4][(heights[::4, ::4] < 0) & (heights[::4, ::4] > -0.01)]
    return max(CONFIG.raised[0], CONFIG.raised[1] * 1.48 * -float(np.median(below)) if len(below) else 0)


def _raised(segments: Segments, workspace: Workspace) -> tuple[np.ndarray, tuple[np.ndarray, np.ndarray]]:
    """The points (N, 3) that stand over the workspace, but for an arm's; and their rows and columns."""
    assert segments.view.height_map is not None
    heights, block = segments.view.height_map, np.ones((2, 2), np.uint8)
    raised = cv2.morphologyEx((heights > raised_above(heights)).view(np.uint8), cv2.MORPH_OPEN, block)
    # A pixel at a jump may lie anywhere between its two sides.
    rows, columns = np.nonzero(raised.view(bool) & (steps(heights, 3) < JUMP) & (heights > 0))
    points = segments.view.canvas.to_points(np.stack([columns, rows], 1), heights[rows, columns])
    inside = workspace.clearance(points) > -CONFIG.margin
    # An arm comes in from outside. What looks like one and does not is something else.
    regions = np.asarray(cv2.connectedComponents(grown(segments.foreign > 0.5, 2).view(np.uint8))[1], int)
    owners = regions[rows // 2, columns // 2]
    kept = inside & ~np.isin(owners, owners[~inside & (owners > 0)])
    return np.column_stack([points, heights[rows, columns]])[kept], (rows[kept] // 2, columns[kept] // 2)


def _holes(segments: Segments, workspace: Workspace, width: float) -> np.ndarray:
    """The segmenter's pixels in gaps of the depth that are at least this wide."""
    assert segments.view.height_map is not None
    canvas, side = segments.canvas, round(width / segments.view.canvas.pitch) | 1
    missing = np.isnan(segments.view.height_map).view(np.uint8)
    holes = cv2.morphologyEx(missing, cv2.MORPH_OPEN, np.ones((side, side), np.uint8))[::2, ::2] > 0
    holes &= segments.foreign < 0.5
    if segments.view.unseen is not None:
        holes &= ~segments.view.unseen[::2, ::2]
    holes[holes] = workspace.clearance(canvas.places(holes)) > 0
    return holes
