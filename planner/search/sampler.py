"""Geometry's two jobs: to propose strokes and to veto them. It never says what a stroke would do."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from slotpush.core.geometry import as_complex, wrap_angle
from slotpush.core.setup import KeepOut, Setup
from slotpush.core.tool import Tool, stroke_frame
from slotpush.planner.assignment import Assignment
from slotpush.planner.perception.detection import evenly
from slotpush.planner.perception.scene import Scene
from slotpush.planner.safety import clear_to_land
from slotpush.planner.search.blind_spots import BlindSpots
from slotpush.planner.search.costs import TURN_LEVER, remaining
from slotpush.planner.search.jamming import Jamming
from slotpush.planner.search.toppling import Toppling


@dataclass(frozen=True)
class SamplerConfig:
    """Lengths are in metres."""

    # Between the pusher's start and a sharp outline, whose corners the encoder rounds.
    clearance: float = 0.006
    sharp: float = 0.0007  # an outline's expected error, up to which that is enough
    per_error: float = 6.0  # more clearance, for each metre of error past that
    screened: float = 0.15  # and for each metre of the height of an object that stands in front of this one
    shrunk: float = 0.015  # and by what it lacks of the width that it first showed, up to this
    height_error: float = 0.15  # the share of a height that may be misread, which shifts a leaning object
    caution: float = 0.003  # and more after each of the first strokes that moved nothing
    # And up to this much more, where the table is clear; or this much, where colour alone shows a slanted
    # view, in which a thin part may have gone unseen.
    run_up: tuple[float, float] = (0.012, 0.03)
    # A start that the look does not show to be bare table moves back by the least of these that mends that.
    back_offs: tuple[float, ...] = (0.0, 0.004, 0.008, 0.014, 0.022, 0.032, 0.045, 0.06, 0.08, 0.1)
    widest: float = 1.05  # the share of an object's half width at which a stroke may meet it
    least_travel: float = 0.002
    least_need: float = 0.008  # what a finished or free object counts as needing
    failed_start: float = 0.01  # no stroke starts this near one that moved nothing
    # A moved object keeps this far from a keep-out region; and this many times the model's expected error
    # more, or this share of its own travel.
    margin: tuple[float, float, float] = (0.003, 2.0, 0.4)
    # An object that passes this near a region goes this far at once.
    stride: tuple[float, float] = (0.05, 0.09)
    overrun: tuple[float, float] = (0.07, 0.04)  # a stroke this long comes no nearer the edge than this
    edge_room: float = 0.5  # the share of an object's radius that its centroid keeps from the edge
    jam_error: float = 0.002  # of the model's expected error, this much needs no room before a wall
    # A hidden or slender object may be predicted to move this far, and a top-heavy one with a goal this far.
    nudge: tuple[float, float] = (0.002, 0.02)


@dataclass(frozen=True)
class PushSampler:
    scene: Scene
    assignment: Assignment
    setup: Setup
    keep_out: Sequence[KeepOut]
    max_length: float
    failed_starts: Sequence[tuple[float, float]] = ()
    reachable: Callable[[np.ndarray], np.ndarray] | None = None
    centres: np.ndarray | None = None  # of mass, as x + iy from each centroid, where pushing has shown them
    known: Scene | None = None  # the first rows, as they first showed
    leashes: np.ndarray | float = np.inf  # m, the farthest that a stroke may set out to push each object
    felt: Scene | None = None  # the scene with the dents that the tool has found, if there are any
    free: np.ndarray | bool = False  # which objects have no goal. `assignment` may give them an aim
    config: SamplerConfig = SamplerConfig()

    @cached_property
    def clearances(self) -> np.ndarray:
        """(K,).

        A stroke that moved nothing may have come down on an object that is not quite where it seems.
        """
        least = self.config.clearance + self.config.caution * min(len(self.failed_starts), 2)
        unsure = np.where(self._blind_spots.unseen, self.scene.each("error"), self._doubts)
        return (least + unsure + self.setup.pusher.tip_error).astype(np.float32)

    @cached_property
    def _doubts(self) -> np.ndarray:
        """(K,): how far past its outline each object may reach."""
        excess = np.maximum(self.scene.each("error") - self.config.sharp, 0)
        doubts = self.config.per_error * excess + self.config.screened * self._blind_spots.screens
        if self.known and self._guessed:
            lacking = 2 * (self.known.radii - self.scene.radii[: len(self.known)])
            doubts[: len(self.known)] += lacking.clip(0, self.config.shrunk)
        return doubts

    @cached_property
    def _guessed(self) -> bool:
        """Whether colour alone shows a slanted view, so that each footprint is partly a guess."""
        view = self.scene.segments and self.scene.segments.view
        return bool(view and view.canvas.eye is not None and view.height_map is None)

    @cached_property
    def _slips(self) -> np.ndarray:
        """(S, K), as x + iy: where each object may lie, from where it seems. The first is no slip at all."""
        scene = self.scene
        if scene.segments is None or scene.segments.canvas.eye is None:
            return np.zeros((1, len(scene)), np.complex64)
        doubts = self.config.height_error * scene.each("height")
        if known := self.known:
            doubts[: len(known)] += np.abs(scene.each("height")[: len(known)] - known.each("height"))
        slips = as_complex(scene.segments.canvas.lean(scene.poses[:, :2]) * doubts[:, None])
        return np.stack([0 * slips, slips, -slips])

    @cached_property
    def _blind_spots(self) -> BlindSpots:
        return BlindSpots(self.scene)

    @cached_property
    def hidden(self) -> np.ndarray:
        return self.scene.each("hidden")

    @cached_property
    def _tool(self) -> Tool:
        return self.setup.pusher.tool

    @cached_property
    def _barred(self) -> list[KeepOut]:
        return self.setup.untouchable(self.keep_out)

    @cached_property
    def _jamming(self) -> Jamming:
        return Jamming(self.scene, self._tool, self.setup.walls)

    @cached_property
    def _toppling(self) -> Toppling:
        return Toppling(self.felt or self.scene, self.known)

    @cached_property
    def _obstacles(self) -> np.ndarray:
        """Points that no stroke may touch."""
        edges = [evenly(found.outline, 48) for found in self.scene.obstacles]
        points = [np.zeros((0, 2)), *edges, *((edge + edge.mean(0)) / 2 for edge in edges)]
        segments, hazards = self.scene.segments, self.scene.hazards
        if segments is not None and hazards is not None:
            # The footprint of what the frame's edge cuts is a guess, so all that shows of it counts too.
            points += [
                segments.canvas.places(found.mask > 0.5)
                for found in self.scene.obstacles
                if segments.canvas.eye is None and self.setup.workspace.clearance(found.outline).min() < 0
            ]
            points.append(hazards.solid)
        return as_complex(np.vstack(points))

    def _as_seen(self, poses: np.ndarray) -> np.ndarray:
        """Which of these arrangements (C, K, 3) is the look's own, and so has its hazards."""
        return np.asarray((poses == self.scene.poses).all((1, 2)))

    @cached_property
    def _outlines(self) -> np.ndarray:
        """(K, P). Points are complex here, which makes a turn one product."""
        return as_complex(self.scene.outlines)

    @cached_property
    def _strides(self) -> np.ndarray:
        """(K,): the most travel to propose. A long push is too unsure to pass close by a region."""
        if not self._barred:
            return np.full(len(self.scene), self.max_length, np.float32)
        here, reach = self.scene.poses[:, :2], self.scene.radii[:, None] + self.config.stride[0]
        aims = self.assignment.poses[:, :2]
        close = np.any([region.crossed(here, aims, reach) for region in self._barred], axis=0)
        return np.where(close, self.config.stride[1], self.max_length).astype(np.float32)

    @cached_property
    def _run_up(self) -> float:
        """What every proposal leaves of the longest stroke, so that it can start further back."""
        return min(self.config.run_up[self._guessed], 0.15 * self.max_length) * self.setup.pusher.lifts

    @cached_property
    def _nudges(self) -> np.ndarray:
        """(K,): how far a push that is meant for another may move each object."""
        placed = self._toppling.top_heavy & np.logical_not(self.free)
        return np.select([self.hidden | self._toppling.slender, placed], self.config.nudge, np.inf)

    @cached_property
    def _leashes(self) -> np.ndarray:
        return np.full(len(self.scene), self.leashes, np.float32)

    @property
    def turns(self) -> np.ndarray:
        """(K,): the turn that each object needs, anticlockwise, in metres of pushing."""
        wanted = self.assignment
        return (
            TURN_LEVER
            * wrap_angle(wanted.poses[:, 2], wanted.symmetry)
            * np.isfinite(wanted.tolerances[:, 1])
        )

    def targets(self, unmet: np.ndarray, stalled: bool) -> np.ndarray:
        """The unfinished objects that show; and of those, first the ones whose whole base does.

        Once the work has `stalled`, the others get their turn.
        """
        shown = unmet & ~self.hidden
        clear = shown & (self._blind_spots.screens == 0)
        return clear if clear.any() and not stalled else shown

    def needs(self, poses: np.ndarray) -> np.ndarray:
        """Poses (..., K, 3) -> the metres of pushing that each object needs, as far as one stroke goes."""
        return np.minimum(
            np.maximum(remaining(self.assignment, poses), self.config.least_need), self._strides
        )

    def propose(self, poses: np.ndarray, moves: np.ndarray) -> np.ndarray:
        """Poses (C, K, 3) and moves (C, 4) -> pushes (C, 4) that begin just clear of their object."""
        rows, chosen, moves = np.arange(len(moves)), moves[:, 0].astype(int), moves.astype(np.float32)
        pose, weight = poses[rows, chosen], 0 if self.centres is None else self.centres[chosen]
        heading = np.angle(as_complex(self.assignment.poses)[chosen] - as_complex(pose)) + moves[:, 1]
        centre, turn = (
            as_complex(pose) + weight * np.exp(1j * pose[:, 2]),
            np.exp(1j * (pose[:, 2] - heading)),
        )
        direction, hand = np.exp(1j * heading), np.copysign(np.float32(1), moves[:, 2])
        points = self._outlines[chosen] * turn[:, None] - (weight * turn)[:, None]
        offset = (
            hand
            * np.minimum(np.abs(moves[:, 2]), self.config.widest)
            * ((points.imag * hand[:, None]).max(1) + self._tool.width / 2)
        )
        points = points + (self._slips[:, chosen] / direction - 1j * offset)[..., None]
        if self.felt is not None:  # it starts clear of what is seen, and its travel counts from what is felt
            dents = as_complex(self.felt.outlines - self.scene.outlines)[chosen] * turn[:, None]
            points = np.concatenate([points[:1] + dents, points])
        clearance = self.clearances[chosen]
        backs = np.minimum(self._tool.free_run(points, clearance[:, None] + 0.0002).min(2), 0)
        back, need = backs.min(0), self.needs(poses)[rows, chosen]
        travel = np.maximum(need * np.exp(moves[:, 3]), self.config.least_travel)
        travel = np.minimum(travel, self._leashes[chosen])
        length, start = backs[0] - back + clearance + travel, centre + (back + 1j * offset) * direction
        offs = np.array(self.config.back_offs, np.float32)
        landings = _strokes(start[:, None] - offs * direction[:, None], direction[:, None])
        off = offs[clear_to_land(landings, self.scene, self.setup).argmax(1)] * self._as_seen(poses)
        length = np.minimum(length + off, self.max_length - self._run_up)
        start = start - off * direction
        length = np.minimum(length, self._jamming.longest(poses, _strokes(start, length * direction)) - 1e-5)
        return _strokes(start, np.maximum(length, self.config.least_travel) * direction)

    def travels(self, objects: np.ndarray, pushes: np.ndarray) -> np.ndarray:
        """The last number of a move (C,) that is about as long as each of these pushes at these objects."""
        lengths = np.abs(as_complex(pushes[:, 2:] - pushes[:, :2])) - self.clearances[objects]
        return np.log(lengths.clip(self.config.least_travel) / self.needs(self.scene.poses)[objects])

    def run_ups(self, push: np.ndarray) -> np.ndarray:
        """The allowed strokes (C, 4) that only start further back than `push`. The roomiest comes first.

        Room to spare saves a landing where an object is not quite where it seems.
        """
        if not self.setup.pusher.lifts:
            return np.zeros((0, 4))
        along = push[2:] - push[:2]
        length = np.linalg.norm(along)
        extra = np.linspace(0, np.clip(self.max_length - length, 0, self._run_up), 5)[1:]
        pushes = push - extra[:, None] * np.r_[along / length, 0, 0]
        pushes = pushes[self.allowed(self.scene.poses[None].repeat(len(pushes), 0), pushes)]
        points = (as_complex(self.scene.poses)[:, None] + self._outlines).ravel()
        gaps = self._tool.gaps(stroke_frame(points, np.vstack([push, pushes]))[0])
        rooms = (gaps.reshape(-1, *self._outlines.shape).min(2) - self.clearances).min(1)
        order = np.argsort(-rooms[1:])
        return pushes[order[rooms[1:][order] > rooms[0]]]

    def allowed(self, poses: np.ndarray, pushes: np.ndarray) -> np.ndarray:
        """Which strokes stay in the workspace and out of keep-out regions, start clear and upset nothing."""
        tool, start, rods = self._tool, pushes[:, :2], self._tool.rods(pushes)
        rooms = self.setup.workspace.clearance(rods.reshape(*rods.shape[:2], 2, 2)).min(1)
        places, length = stroke_frame(as_complex(poses), pushes)
        allowed = (rooms.min(1) >= 0) & (length[:, 0] <= self._jamming.longest(poses, pushes))
        allowed &= ~self._overruns(places, pushes, rooms) & ~self._toppling.rolls(poses, pushes)
        allowed &= ~self._toppling.tips(poses, pushes, tool)
        reach = tool.span + self.setup.pusher.tip_error + self.config.clearance
        allowed &= ~self._blind_spots.hold(poses, start, reach, self._doubts)
        for region in self.keep_out:
            allowed &= ~region.crossed(
                rods[..., :2], rods[..., 2:], tool.radius + self.setup.pusher.tip_error
            ).any(1)
        for failed in self.failed_starts:
            allowed &= np.linalg.norm(start - failed, axis=1) > self.config.failed_start
        back = np.exp(-1j * np.angle(as_complex(pushes[:, 2:] - start)))
        offset = places + self._slips[:, None] * back[:, None]
        slips, rows, near = np.nonzero(
            (tool.gaps(offset) < self.scene.radii + self.clearances) & allowed[:, None]
        )
        points = self._outlines[near] * (np.exp(1j * poses[rows, near, 2]) * back[rows])[:, None]
        points += offset[slips, rows, near, None]
        # Seen from inside an object, or from deep in a hollow, its outline fills all four quadrants.
        left, below = points.real < 0, points.imag < 0
        quadrants = np.bitwise_or.reduce(np.uint8(1) << (left + 2 * below.view(np.uint8)), axis=1)
        allowed[rows[(tool.gaps(points).min(1) < self.clearances[near]) | (quadrants == 15)]] = False
        allowed &= clear_to_land(pushes, self.scene, self.setup) | ~self._as_seen(poses)
        if len(solid := self._obstacles):
            clearance = self.config.clearance + self.setup.pusher.tip_error
            allowed[allowed] = tool.gaps(*stroke_frame(solid, pushes[allowed])).min(1) > clearance
        if self.reachable is not None and allowed.any():
            allowed[allowed] = self.reachable(pushes[allowed])
        return allowed

    def _overruns(self, places: np.ndarray, pushes: np.ndarray, rooms: np.ndarray) -> np.ndarray:
        """What a long stroke is expected to shed may stay on the tip, and so may a second object ahead of it.

        Which strokes would then push one off the table? `rooms` (C, 2) is from their ends to the edge.
        """
        (long, carried), workspace, radii = self.config.overrun, self.setup.workspace, self.scene.radii
        length, ahead = np.abs(as_complex(pushes[:, 2:] - pushes[:, :2])), self._tool.radius + carried
        overruns = rooms[:, 1] <= np.minimum(ahead, rooms[:, 0])
        if len(radii) > 1:
            struck = self._tool.gaps(places, length[:, None]) + self._tool.radius < radii
            second = np.sort(2 * radii * struck)[:, -2]
            front = (
                pushes[:, 2:]
                + (pushes[:, 2:] - pushes[:, :2]) * ((ahead + second) / (length + 1e-7))[:, None]
            )
            overruns |= (second > 0) & (workspace.clearance(front) < 0)
        return overruns & (length >= long)

    def allowed_outcome(
        self, before: np.ndarray, pushes: np.ndarray, after: np.ndarray, aimed: np.ndarray, error: np.ndarray
    ) -> np.ndarray:
        """Which predictions keep every object in the workspace and out of keep-out regions, and topple none.

        `aimed` is the object that each push is meant for, and `error` (C, K) the metres that the model
        expects to be off. An object may turn on its way to a wall, so its room is measured again.
        """
        workspace, radii = self.setup.workspace, self.scene.radii
        least, per_error, per_travel = self.config.margin
        inside = self.config.edge_room * radii + per_error * error
        allowed = workspace.clearance(after) >= np.minimum(inside, workspace.clearance(before) - 0.001)
        travel = np.abs(as_complex(after - before)) + radii * np.abs(after - before)[..., 2]
        allowed &= np.abs(as_complex(after - before)) <= 2 * self._leashes
        allowed &= (travel <= self._nudges) | ((np.arange(len(radii)) == aimed[:, None]) & ~self.hidden)
        for region in self._barred:
            margins = least + np.maximum(per_error * error, per_travel * travel)
            near = (travel > 0.001) & (region.distance(before) < radii + travel + margins)
            rows, objects = np.nonzero(near & allowed.all(1, keepdims=True))
            shares = np.linspace(0, 1, 6, dtype=np.float32)[:, None, None]
            poses = before[rows, objects] + shares * (after - before)[rows, objects]
            points = self._outlines[objects] * np.exp(1j * poses[..., 2:]) + as_complex(poses)[..., None]
            room = region.distance(points.view(np.float32).reshape(*points.shape, 2)).min(2)
            # The margin grows along the way, as the error does. An object that starts nearer may only leave.
            wanted = np.minimum(room[0], least) - 0.0005 + shares[..., 0] * (margins[rows, objects] - least)
            allowed[rows, objects] = (room >= wanted).all(0)
        room = self._jamming.longest(after, pushes, 0) - np.linalg.norm(pushes[:, 2:] - pushes[:, :2], axis=1)
        jams = (room < error.max(1) - self.config.jam_error) | self._jamming.wedges(
            before, pushes, after, error
        )
        return allowed.all(1) & ~jams & ~self._toppling.rams(before, pushes, aimed, self._tool)


def _strokes(starts: np.ndarray, along: np.ndarray) -> np.ndarray:
    """From points x + iy (...) -> pushes (..., 4)."""
    return np.stack([starts, starts + along], -1).astype(complex).view(float)
