"""Costs of predicted poses. Each maps poses (C, K, 3) to metres (C,), so they compose by addition."""

from collections.abc import Sequence

import numpy as np

from slotpush.core.geometry import as_complex, beside
from slotpush.core.setup import KeepOut, Workspace
from slotpush.planner.assignment import Assignment
from slotpush.planner.goals.cost import FINISH_BONUS, Cost

TURN_LEVER = 0.035  # m for one radian; about what a push must travel to turn an object that far
PUSHER_ROOM = 0.015  # m between bounding circles
OBSTRUCTION_WEIGHT = 0.5
EDGE_ROOM = 0.03  # m; nearer the edge, the pusher cannot get behind an object
REGION_ROOM = 0.02  # m between a keep-out region and an object that passes it
EDGE_WEIGHT = 3.0


def total(costs: Sequence[Cost]) -> Cost:
    return lambda poses: sum((cost(poses) for cost in costs), np.zeros(len(poses)))


def built_in_costs(
    assignment: Assignment, radii: np.ndarray, regions: Sequence[KeepOut], workspace: Workspace
) -> list[Cost]:
    costs = [
        distance_to_goal(assignment),
        obstruction(assignment, radii),
        near_edge(assignment, radii, workspace),
    ]
    return [*costs, near_regions(assignment, radii, regions)] if regions else costs


def remaining(assignment: Assignment, poses: np.ndarray) -> np.ndarray:
    """Metres of pushing that each object still needs, (..., K)."""
    distance, angle = assignment.apart(poses)
    return np.hypot(distance, TURN_LEVER * angle)


def distance_to_goal(assignment: Assignment) -> Cost:
    """What remains, and a step at each object's tolerance, which keeps the search off finished objects."""
    near, aligned = assignment.tolerances.T.astype(np.float32)

    def cost(poses: np.ndarray) -> np.ndarray:
        distance, angle = assignment.apart(poses)
        excess = np.square(distance / near) + np.square(angle / aligned)
        return (np.hypot(distance, TURN_LEVER * angle) + FINISH_BONUS * excess / (excess + 1)).sum(1)

    return cost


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


def near_regions(assignment: Assignment, radii: np.ndarray, regions: Sequence[KeepOut]) -> Cost:
    rooms = [np.minimum(radii + REGION_ROOM, region.distance(assignment.poses)) for region in regions]

    def cost(poses: np.ndarray) -> np.ndarray:
        lacking = [room - region.distance(poses) for region, room in zip(regions, rooms, strict=True)]
        return EDGE_WEIGHT * np.maximum(lacking, 0).sum((0, 2))

    return cost
