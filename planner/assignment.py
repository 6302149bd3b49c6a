"""Match a goal's slots to a scene's, so that each object knows where to go."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.optimize import linear_sum_assignment

from slotpush.core.geometry import as_complex, wrap_angle
from slotpush.planner.goal import Goal
from slotpush.planner.perception.alignment import strengths, symmetry_order
from slotpush.planner.perception.identity import Identity
from slotpush.planner.perception.scene import Scene, SeenObject
from slotpush.planner.plan import Code, Refusal

TWINS_BELOW = 0.1  # objects of one symmetry, and no more unlike than this, may take each other's goals
DIFFERENT_ABOVE = 0.3
# The planner stops inside the tolerance by what its own estimate may be off, in metres and radians: more for
# an object that looks less like its goal, and at most a share of the tolerance.
MARGINS = np.array([0.0005, 0.035])
MARGINS_PER_UNLIKE = np.array([0.02, 0.2])
OUTLINE_ERROR = 0.001  # m, which is a wider angle on a smaller object
MARGIN_SHARE = 0.4


@dataclass(frozen=True)
class Assignment:
    """One row for each object of a scene. A tolerance is infinite where the goal does not care."""

    poses: np.ndarray  # (K, 3): x, y, and the turn from the object as it is seen
    tolerances: np.ndarray  # (K, 2): metres and radians
    symmetry: np.ndarray  # (K,)

    @cached_property
    def _terms(self) -> tuple[np.ndarray, ...]:
        """What `apart` needs, worked out once: the search calls it in every round."""
        placed, turned = np.isfinite(self.tolerances).T
        periods = 2 * np.pi / np.maximum(self.symmetry, 1)
        terms = self.poses[:, 2] + periods / 2, periods, placed, turned & (self.symmetry > 0)
        return as_complex(self.poses), *(term.astype(np.float32) for term in terms)

    def apart(self, poses: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Poses (..., K, 3) -> the metres and the radians still to go, (..., K) each."""
        places, turns, periods, placed, turned = self._terms
        angle = np.abs((turns - poses[..., 2]) % periods - periods / 2)
        return np.abs(as_complex(poses) - places) * placed, angle * turned

    def errors(self, poses: np.ndarray) -> np.ndarray:
        return np.stack(self.apart(poses), -1).astype(float)

    def met(self, poses: np.ndarray) -> np.ndarray:
        return np.asarray((self.errors(poses) <= self.tolerances).all(-1))


@dataclass(frozen=True)
class GoalSlots:
    """A goal tied to what its objects look like."""

    looks: Scene
    assignment: Assignment
    heights: np.ndarray  # (K,): of the objects that a library names, and else NaN

    @cached_property
    def _twins(self) -> np.ndarray:
        symmetry = self.assignment.symmetry
        return (self.looks.compare(self.looks)[1] < TWINS_BELOW) & (symmetry[:, None] == symmetry)

    def match(self, scene: Scene) -> Assignment:
        """The assignment in the scene's order. Looks decide; among twins, the least total error does."""
        turn, unlike = scene.compare(self.looks)
        assignment = self.assignment
        turn = wrap_angle(turn + assignment.poses[:, 2], assignment.symmetry)
        distance = np.linalg.norm(scene.poses[:, None, :2] - assignment.poses[:, :2], axis=2)
        effort = distance / assignment.tolerances[:, 0] + np.abs(turn) / assignment.tolerances[:, 1]
        _, alike = linear_sum_assignment(unlike**2)
        rows, order = linear_sum_assignment(np.where(self._twins[alike], effort, np.inf))
        poses = np.column_stack([assignment.poses[order, :2], turn[rows, order]])
        free = np.isinf(assignment.tolerances[order, 0])
        poses[free] = scene.poses[free]
        tolerances, margins = (
            assignment.tolerances[order],
            MARGINS + MARGINS_PER_UNLIKE * unlike[rows, order, None],
        )
        margins[:, 1] += np.maximum(OUTLINE_ERROR / scene.radii - MARGINS[1], 0)
        return Assignment(
            poses, tolerances - np.minimum(margins, MARGIN_SHARE * tolerances), assignment.symmetry[order]
        )


def partners(scene: Scene, looks: Scene) -> tuple[np.ndarray, np.ndarray]:
    """Each object's row among as many `looks`, and how unlike it that one is."""
    _, unlike = scene.compare(looks)
    rows, columns = linear_sum_assignment(unlike**2)
    return columns, unlike[rows, columns]


def misfit(scene: Scene, looks: Scene) -> float:
    """How unlike its partner the worst object is; infinite if the counts differ."""
    return float(partners(scene, looks)[1].max()) if len(scene) == len(looks) else np.inf


def bind_goal(goal: Goal, looks: Scene, scene: Scene, identities: list[Identity]) -> GoalSlots:
    """Tie a goal to the first scene that it is used with.

    `looks` is the goal's image, or else that scene, and `identities` are its objects'.
    """
    poses, slots = looks.poses.astype(float), looks.slots.copy()
    tolerances = np.tile([goal.position_tolerance, goal.angle_tolerance or np.inf], (len(looks), 1))
    if goal.scene is None and goal.others == "free":
        tolerances[:] = np.inf
    # A shape's own asymmetry shows in both views, and noise seldom does.
    strength = np.sqrt(strengths(looks.spectra) * strengths(scene.spectra[partners(looks, scene)[0]]))
    unclaimed = list(range(len(scene)))
    for target in goal.targets:
        if isinstance(target.object, str):
            row = _find_named(target.object, scene, identities, unclaimed)
            # The library's outline is exact, where a first look would lend its errors to every later one.
            template, yaw = np.asarray(identities[row].template), 0.0
            slots[row, looks.layout.harmonics] = np.stack([template.real, template.imag]).ravel()
            strength[row] = strengths(template)
        else:
            row, yaw = _find_seen(target.object, scene, unclaimed)
        unclaimed.remove(row)
        poses[row] = target.x, target.y, 0 if target.yaw is None else target.yaw - yaw
        tolerances[row] = target.position_tolerance, np.inf if target.yaw is None else target.angle_tolerance
    heights = np.array([identity.height for identity in identities])
    return GoalSlots(
        replace(looks, slots=slots), Assignment(poses, tolerances, symmetry_order(strength)), heights
    )


def _find_named(name: str, scene: Scene, identities: list[Identity], rows: list[int]) -> int:
    """The row, among `rows`, of a target's object."""
    for row in rows:
        if identities[row].name == name:
            return row
    for row in rows:
        if name in identities[row].candidates:
            x, y, _ = scene.poses[row]
            raise Refusal(
                Code.AMBIGUOUS_OBJECT,
                f"The object at ({x:.3f}, {y:.3f}) is ambiguous: "
                f"it could be {' or '.join(identities[row].candidates)}. "
                "List parts that look the same once in the library, and give that name several targets.",
            )
    seen = ", ".join(identity.name or "an unknown object" for identity in identities)
    raise Refusal(
        Code.OBJECTS_DIFFER, f"The goal needs {name}, or one more of it, but the table holds: {seen}."
    )


def _find_seen(wanted: SeenObject, scene: Scene, rows: list[int]) -> tuple[int, float]:
    """The row and the yaw now of an entry from `observe`. Of twins, the one nearest to where that was."""
    turn, unlike = (m[0] for m in Scene(wanted.slot[None], scene.layout).compare(scene))
    alike = [row for row in rows if unlike[row] <= DIFFERENT_ABOVE]
    if not alike:
        raise Refusal(
            Code.OBJECTS_DIFFER,
            f"The goal's object, seen at ({wanted.x:.3f}, {wanted.y:.3f}), "
            "is not on the table or has two targets.",
        )
    distance = np.linalg.norm(scene.poses[:, :2] - (wanted.x, wanted.y), axis=1)
    row = min(alike, key=lambda k: (max(unlike[k], TWINS_BELOW), distance[k]))
    return row, wanted.yaw + float(turn[row])
