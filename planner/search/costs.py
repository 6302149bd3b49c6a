"""Costs of predicted poses. Each maps poses (C, K, 3) to metres (C,), so they compose by addition."""

from collections.abc import Sequence

import numpy as np

from slotpush.core.geometry import as_complex, beside
from slotpush.core.setup import KeepOut, Setup, Workspace
from slotpush.planner.assignment import Assignment
from slotpush.planner.goals.cost import FINISH_BONUS, Cost

TURN_LEVER = 0.035  # m for one radian; about what a push must travel to turn an object that far
PUSHER_ROOM = 0.015  # m between bounding circles
OBSTRUCTION_WEIGHT = 0.5
EDGE_ROOM = 0.03  # m; nearer the edge, the pusher cannot get behind an object
REGION_ROOM = 0.02  # m between a keep-out region and an object that passes it
EDGE_WEIGHT = 3.0
WALL_LANE = 0.08  # m from its goal at a wall, at which an object passes others there
WALL_TURN = 0.2  # rad that pressing an object to a wall takes out


def total(costs: Sequence[Cost]) -> Cost:
    return lambda poses: sum((cost(poses) for cost in costs), np.zeros(len(poses)))


def built_in_costs(
    assignment: Assignment, now: np.ndarray, radii: np.ndarray, regions: Sequence[KeepOut], setup: Setup
) -> list[Cost]:
    barred = setup.untouchable(regions)
    costs = [
        distance_to_goal(assignment, now),
        obstruction(assignment, radii),
        near_edge(assignment, radii, setup.workspace),
    ]
    costs += [near_regions(assignment, radii, barred)] if barred else []
    return [*costs, square_to_walls(assignment, radii, setup.walls)] if setup.walls else costs


def remaining(assignment: Assignment, poses: np.ndarray) -> np.ndarray:
    """Metres of pushing that each object still needs, (..., K)."""
    distance, angle = assignment.apart(poses)
    return np.hypot(distance, TURN_LEVER * angle)


def distance_to_goal(assignment: Assignment, now: np.ndarray) -> Cost:
    """What remains, and a step at each object's tolerance. One that is finished `now` has nothing to gain."""
    near, aligned = assignment.tolerances.T.astype(np.float32)

    def each(poses: np.ndarray) -> np.ndarray:
        distance, angle = assignment.apart(poses)
        excess = np.square(distance / near) + np.square(angle / aligned)
        return np.asarray(np.hypot(distance, TURN_LEVER * angle) + FINISH_BONUS * excess / (excess + 1))

    least = each(now) * assignment.met(now)
    return lambda poses: np.maximum(each(poses), least).sum(1)


def obstruction(assignment: Assignment, radii: np.ndarray) -> Cost:
    """How far objects stand in each other's way: on a goal, on the path to one, or too close to push."""
    goals, bound = as_complex(assignment.poses), np.isfinite(assignment.tolerances[:, 0])
    room = radii[:, None] + radii + PUSHER_ROOM
    # Goals may ask for less room than that, and the diagonal becomes zero.
    room = np.where(bound, np.minimum(room, np.abs(goals[:, None] - goals) - 0.01), room) * bound[:, None]

    def cost(poses: np.ndarray) -> np.ndarray:
        places = as_complex(poses)
        path, offset = (goals - places)[:, :, None], places[:, None] - places[:, :, None]
        return OBSTRUCTION_WEIGHT * np.maximum(room - beside(offset, path), 0).sum((1, 2))

    return cost


def near_edge(assignment: Assignment, radii: np.ndarray, workspace: Workspace) -> Cost:
    room = np.minimum(radii + EDGE_ROOM, workspace.clearance(assignment.poses))
    return lambda poses: EDGE_WEIGHT * np.maximum(room - workspace.clearance(poses), 0).sum(1)


def square_to_walls(assignment: Assignment, radii: np.ndarray, walls: Sequence[KeepOut]) -> Cost:
    """An object with a goal at a wall comes abreast of it first, and is turned on its way.

    At the wall, others would be in the way, and a turn takes several strokes.
    """
    goals, normals = assignment.poses[:, :2], np.zeros(len(radii), np.complex64)
    for wall in walls:
        ways = as_complex(np.clip(goals, *wall.corners[[0, 2]]) - goals)
        at_wall = (np.abs(ways) < radii) & np.isfinite(assignment.tolerances[:, 0])
        normals = np.where(at_wall, np.exp(1j * np.angle(ways)), normals)

    def cost(poses: np.ndarray) -> np.ndarray:
        ways = (as_complex(goals) - as_complex(poses)) * normals.conj()
        aside = (np.minimum(np.abs(ways.imag), WALL_LANE) - ways.real.clip(0)).clip(0)
        askew = (assignment.apart(poses)[1] - WALL_TURN).clip(0) * radii * np.abs(normals)
        return (aside + askew).sum(1)

    return cost


def near_regions(assignment: Assignment, radii: np.ndarray, regions: Sequence[KeepOut]) -> Cost:
    rooms = [np.minimum(radii + REGION_ROOM, region.distance(assignment.poses)) for region in regions]

    def cost(poses: np.ndarray) -> np.ndarray:
        lacking = [room - region.distance(poses) for region, room in zip(regions, rooms, strict=True)]
        return EDGE_WEIGHT * np.maximum(lacking, 0).sum((0, 2))

    return cost
