"""Match a goal's slots to a scene's, so that each object knows where to go."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import shapely
from scipy.optimize import linear_sum_assignment

from slotpush.core.encoding.slot_layout import SIZE
from slotpush.core.geometry import as_complex, depth_in, wrap_angle
from slotpush.planner.goal import Goal
from slotpush.planner.goals.arguments import At, Which
from slotpush.planner.goals.inside import Inside
from slotpush.planner.goals.own import Own
from slotpush.planner.perception.alignment import strengths, symmetry_order
from slotpush.planner.perception.detection import Detection, polygon
from slotpush.planner.perception.identity import Identity
from slotpush.planner.perception.pose_error import PoseError, PoseErrors
from slotpush.planner.perception.scene import Scene, SeenObject
from slotpush.planner.plan import Code, Refusal


@dataclass(frozen=True)
class AssignmentConfig:
    twins: float = 0.075  # objects of one symmetry, and no more unlike than this, may take each other's goals
    different: float = 0.3  # two readings that are more unlike than this are not of one object
    # The planner stops inside the tolerance by what its own estimate may be off, in metres and radians: more
    # for an object that looks less like its goal or whose outline is unsure, and at most a share of
    # the tolerance.
    margins: tuple[float, float] = (0.0005, 0.035)
    per_unlike: tuple[float, float] = (0.02, 0.2)
    outline_error: float = 0.001  # m at the least, which is a wider angle on a smaller object
    deviations: tuple[float, float] = (3.0, 4.5)  # of a registration's expected error, in place of those
    turned_round: float = 0.0015  # m more for a symmetric thing, whose two ends are never quite alike
    margin_share: tuple[float, float] = (0.45, 0.57)
    # The rims of a rounded bottle show only a part of its turn. From this many radii of gyration in height,
    # a thing may get this share of the angle's tolerance.
    slender: tuple[float, float] = (4.0, 0.72)
    # An edge that runs along the pixels' rows can turn by about 0.03 radians before any pixel changes.
    least_margins: tuple[float, float] = (0.0025, 0.03)
    least_shares: tuple[float, float] = (0.1, 0.85)  # or these shares of a finer tolerance
    # What may face any way shows other sides than in the goal's picture. This is metres, or else a share.
    any_turn: tuple[float, float] = (0.005, 0.25)
    # A turn also swings the error of its centroid about. This is in radii, and then the most as a share.
    swing: tuple[float, float] = (0.12, 0.6)
    # An object this sharp that pushes no longer help gets this share of its margins.
    settle: tuple[float, float] = (0.02, 0.6)
    per_unmet: float = 3.0  # tolerances of distance that it is worth to have one more twin at a goal
    inside: float = 0.08  # by this share of the tolerance
    pattern: float = 0.04  # a print faces some way if a turn changes its harmonics by this much


CONFIG = AssignmentConfig()
OTHERS = -1  # among a condition's subjects, it stands for all objects that are not told apart
AT_PLACE = 0.01  # m from an object to a place that still points at it


@dataclass(frozen=True)
class Assignment:
    """One row for each object of a scene. A tolerance is infinite where the goal does not care."""

    poses: np.ndarray  # (K, 3): x, y, and the turn from the object as it is seen
    tolerances: np.ndarray  # (K, 2): metres and radians
    symmetry: np.ndarray  # (K,)
    # (K,): too unlike its goal's outline for an angle between them to be trusted
    misread: np.ndarray | None = None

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

    @property
    def goals(self) -> np.ndarray:
        """`poses`, with NaN for the objects that are free."""
        return np.where(np.isfinite(self.tolerances[:, :1]), self.poses, np.nan)

    def met(self, poses: np.ndarray) -> np.ndarray:
        return np.asarray((self.errors(poses) <= self.tolerances).all(-1))


@dataclass(frozen=True)
class GoalSlots:
    """A goal tied to what its objects look like."""

    looks: Scene
    assignment: Assignment
    orders: np.ndarray  # (K,): the symmetry of each outline, which a print may lack
    pictured: PoseErrors | None  # if the goal is where `looks` shows the objects
    subjects: tuple[list[int], ...] = ()  # the rows that each of the goal's conditions is about
    pinned: tuple[int, ...] = ()  # rows that a condition singles out, which no twin may stand in for

    def singled_out(self, goal: Goal) -> list[int]:
        """The rows that must be told apart from look to look.

        The others are only in the way, or all have one region to go to. A pile of them may be read as more
        objects or as fewer without harm.
        """
        rows = set(np.flatnonzero(np.isfinite(self.assignment.tolerances[:, 0])).tolist())
        everything = set(range(len(self.looks)))
        for condition, subjects in zip(goal.conditions, self.subjects, strict=True):
            if not (isinstance(condition, Inside) and rows.union(subjects) == everything):
                rows.update(everything if isinstance(condition, Own) else subjects)
        return sorted(rows if goal.conditions else everything)

    def only(self, rows: list[int]) -> "GoalSlots":
        """Without the other objects. A condition that was about them is about all that is not among these."""
        wanted = self.assignment
        return GoalSlots(
            self.looks.of(self.looks.objects[k] for k in rows),
            Assignment(wanted.poses[rows], wanted.tolerances[rows], wanted.symmetry[rows]),
            self.orders[rows],
            self.pictured,
            tuple([rows.index(k) if k in rows else OTHERS for k in each] for each in self.subjects),
            tuple(rows.index(k) for k in self.pinned if k in rows),
        )

    def subjects_in(self, scene: Scene) -> list[list[int]]:
        others = range(len(self.looks), len(scene))
        return [sorted({*rows, *(others if OTHERS in rows else ())} - {OTHERS}) for rows in self.subjects]

    @cached_property
    def _twins(self) -> np.ndarray:
        symmetry = self.assignment.symmetry
        unlike = np.hypot(self.looks.compare(self.looks)[1], self.looks.compare_colors(self.looks))
        return (unlike < CONFIG.twins) & (symmetry[:, None] == symmetry)

    def match(self, scene: Scene, stalled: bool = False) -> Assignment:
        """The scene has the goal's objects first, in its order. Twins take the goals of least total error."""
        wanted, ours = self.assignment, scene.of(scene.objects[: len(self.looks)])
        if not len(ours):
            return Assignment(scene.poses, np.full((len(scene), 2), np.inf), np.zeros(len(scene), int))
        turn, unlike = ours.compare(self.looks)
        for k in np.flatnonzero(facing := self.orders != wanted.symmetry):
            for row in np.flatnonzero(self._twins[k]):
                turns = turn[row, k] + 2 * np.pi * np.arange(self.orders[k]) / self.orders[k]
                turn[row, k] = turns[_pattern_gaps(ours.objects[row], self.looks.objects[k], turns).argmin()]
        turn = wrap_angle(turn + wanted.poses[:, 2], wanted.symmetry)
        distance = np.linalg.norm(ours.poses[:, None, :2] - wanted.poses[:, :2], axis=2)
        effort = distance / wanted.tolerances[:, 0] + np.abs(turn) / wanted.tolerances[:, 1]
        effort += CONFIG.per_unmet * (distance > (1 - CONFIG.inside) * wanted.tolerances[:, 0])
        for own in self.pinned:
            effort[own, np.arange(len(effort)) != own] = np.inf
        rows, order = linear_sum_assignment(np.where(self._twins, effort, np.inf))
        given, errors = (
            wanted.tolerances[order],
            [
                self.pictured.measure(
                    scene, row, k, turn[row, k], wanted.symmetry[k], wanted.tolerances[k], facing[k]
                )
                if self.pictured
                else PoseError(np.append(wanted.poses[k, :2], turn[row, k]), wanted.symmetry[k])
                for row, k in enumerate(order)
            ],
        )
        margins = self._margins(ours, order, unlike[rows, order], errors)
        least = np.minimum(CONFIG.least_margins, given * CONFIG.least_shares)
        if self.pictured:
            swing = CONFIG.swing[0] * ours.radii * np.abs(np.sin(turn[rows, order] / 2))
            turned = np.minimum(CONFIG.any_turn[0], CONFIG.any_turn[1] * given[:, 0])
            turned = swing.clip(turned, CONFIG.swing[1] * given[:, 0])
            least[:, 0] = np.where(np.isinf(given[:, 1]), turned, least[:, 0])
        shares = np.tile(CONFIG.margin_share, (len(ours), 1))
        shares[ours.each("ceiling") > CONFIG.slender[0] * ours.slots[:, SIZE], 1] = CONFIG.slender[1]
        margins = np.maximum(np.minimum(margins, shares * given), least)
        if stalled:
            margins[(ours.blur < CONFIG.settle[0]) & ~ours.near.any(1)] *= CONFIG.settle[1]
        shapes = unlike if unlike[rows, order].max() <= CONFIG.different else ours.compare(self.looks, 0)[1]
        misread = [
            error.misread or (error.errors is None and shapes[row, k] > CONFIG.different)
            for row, k, error in zip(rows, order, errors, strict=True)
        ]
        others = (0, len(scene) - len(ours))
        tolerances = np.pad(given - margins, (others, (0, 0)), constant_values=np.inf)
        poses = np.pad([error.pose for error in errors], (others, (0, 0)))
        return Assignment(
            np.where(np.isinf(tolerances[:, :1]), scene.poses, poses),
            tolerances,
            np.pad([error.symmetry for error in errors], others),
            np.pad(misread, others) & np.isfinite(tolerances[:, 1]),
        )

    def _margins(
        self, ours: Scene, order: np.ndarray, unlike: np.ndarray, measured: list[PoseError]
    ) -> np.ndarray:
        """(K, 2): the metres and radians by which the planner's own estimate may be off."""
        margins = CONFIG.margins + np.multiply(CONFIG.per_unlike, unlike[:, None])
        errors = np.maximum(
            np.hypot(ours.each("error"), self.looks.each("error")[order]), CONFIG.outline_error
        )
        margins[:, 0] += 2 * (errors - CONFIG.outline_error)
        if self.pictured:  # the goal's place is a reading too
            margins[:, 0] += self.looks.each("error")[order]
        margins[:, 1] += np.maximum(errors / ours.radii - CONFIG.margins[1], 0)
        for row, error in enumerate(measured):
            if error.errors is not None:
                margins[row] = CONFIG.margins + CONFIG.deviations * error.errors
                margins[row, 0] += CONFIG.turned_round * (error.symmetry != 1)
        return margins


def _pattern_gaps(found: Detection, wanted: Detection, turns: np.ndarray) -> np.ndarray:
    """How unlike the wanted print an object's is, after each of these turns."""
    assert found.pattern is not None and wanted.pattern is not None
    phases = np.exp(1j * turns[:, None, None] * np.arange(found.pattern.shape[1]))
    return np.linalg.norm((found.pattern * phases - wanted.pattern)[..., 1:], axis=(1, 2))


def _print_symmetry(found: Detection, order: int) -> int:
    """How many of the outline's turns leave the print as it is.

    A round object cannot be turned by pushing.
    """
    if order < 2:
        return order
    same = _pattern_gaps(found, found, 2 * np.pi * np.arange(order) / order) < 2 * CONFIG.pattern
    return order // int(np.gcd.reduce([order, *np.flatnonzero(same)]))


def bind_goal(goal: Goal, looks: Scene, scene: Scene, identities: list[Identity]) -> GoalSlots:
    """Tie a goal to the first scene that it is used with, which has its objects in its order.

    `looks` is the goal's image, or else another reading of that scene, and `identities` are its objects'.
    """
    poses, objects, count = looks.poses.astype(float), list(looks.objects), len(looks)
    tolerances = np.tile([goal.position_tolerance, goal.angle_tolerance or np.inf], (count, 1))
    if goal.scene is None and goal.others == "free":
        tolerances[:] = np.inf
    # A shape's own asymmetry shows in both views, and noise seldom does.
    strength = np.sqrt(strengths(looks.spectra) * strengths(scene.spectra[:count]))
    orders, unclaimed = symmetry_order(strength, np.sqrt(looks.blur * scene.blur[:count])), list(range(count))
    for target in goal.targets:
        if isinstance(target.object, str):
            row = _find_named(target.object, looks, identities, unclaimed)
            # The library's outline is exact, where a first look would lend its errors to every later one.
            template, yaw, slot = np.asarray(identities[row].template), 0.0, objects[row].slot.copy()
            slot[looks.layout.harmonics] = np.stack([template.real, template.imag]).ravel()
            objects[row], orders[row] = replace(objects[row], slot=slot), symmetry_order(strengths(template))
        elif isinstance(target.object, At):
            row, yaw = _find_at(target.object, looks, unclaimed), 0.0
        else:
            row, yaw = _find_seen(target.object, looks, unclaimed)
        unclaimed.remove(row)
        poses[row] = target.x, target.y, 0 if target.yaw is None else target.yaw - yaw
        tolerances[row] = target.position_tolerance, np.inf if target.yaw is None else target.angle_tolerance
    subjects = tuple(_find_all(one.subjects, looks, identities, unclaimed) for one in goal.conditions)
    pinned = tuple(
        k for one, rows in zip(goal.conditions, subjects, strict=True) if one.subjects for k in rows
    )
    tolerances[[k for rows in subjects for k in rows if k in unclaimed]] = np.inf
    symmetry = np.array(list(map(_print_symmetry, objects, orders))) if goal.facing else orders
    return GoalSlots(
        looks.of(objects),
        Assignment(poses, tolerances, symmetry),
        orders,
        None if goal.scene is None else PoseErrors(looks),
        subjects,
        pinned,
    )


def _find_all(
    subjects: Sequence[Which] | None, scene: Scene, identities: list[Identity], unclaimed: list[int]
) -> list[int]:
    """The rows of a condition's objects. A name, or None for all, leaves out those that have a target."""
    everything = list(range(len(scene)))
    if subjects is None:
        return unclaimed or everything
    found: set[int] = set()
    for which in subjects:
        if isinstance(which, str):
            named = [k for k in everything if which in identities[k].candidates]
            for rows in [[k] for k in [k for k in named if k in unclaimed] or named] or [[]]:
                found.add(_find_named(which, scene, identities, rows))
        elif isinstance(which, At):
            found.add(_find_at(which, scene, everything))
        elif len(subjects) > 1 and len(parts := _under(which, scene)) > 1:
            found.update(parts)  # pieces that touched were observed as one
        else:
            # If anything still stands where it was seen, a look-alike elsewhere must not be taken for it.
            left, gaps = [k for k in everything if k not in found] or everything, _gaps(which, scene)
            there = [k for k in left if gaps[k] <= max(gaps.min(), 0) <= AT_PLACE]
            found.add(_find_seen(which, scene, there or left)[0])
    return sorted(found)


def _under(seen: SeenObject, scene: Scene) -> list[int]:
    """The rows that lie in what was observed: in its footprint, or in its pixels."""
    if len(seen.outline) < 3:
        return []
    footprint = polygon(np.add(seen.outline, (seen.x, seen.y)))
    under = shapely.contains_xy(footprint, *scene.poses[:, :2].T)
    if seen._detection and seen._detection.mask.shape == scene.objects[0].mask.shape:
        under |= [np.vdot(each.mask, seen._detection.mask) > each.mask.sum() / 2 for each in scene.objects]
    return np.flatnonzero(under).tolist()


def _gaps(place: At | SeenObject, scene: Scene) -> np.ndarray:
    """From a place to each object's footprint, or to its centroid if that is nearer."""
    point = np.array([complex(place.x, place.y)])
    depths = [depth_in(found.outline, point)[0] for found in scene.objects]
    return np.minimum(np.negative(depths), np.abs(as_complex(scene.poses) - point))


def _find_at(place: At, scene: Scene, rows: list[int]) -> int:
    """The row, among `rows`, of the object whose footprint or centroid is at a place."""
    gaps = _gaps(place, scene)
    if min(gaps) > AT_PLACE or (row := int(np.argmin(gaps))) not in rows:
        raise Refusal(
            Code.OBJECTS_DIFFER,
            f"The goal needs an object at ({place.x:.3f}, {place.y:.3f}), "
            "but none stands there, or it has two targets.",
        )
    return row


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
    found = wanted._detection or replace(scene.objects[0], slot=wanted.slot, descriptor=None)
    turn, unlike = (m[0] for m in scene.of([found]).compare(scene))
    alike = [row for row in rows if unlike[row] <= CONFIG.different]
    if not alike:
        raise Refusal(
            Code.OBJECTS_DIFFER,
            f"The goal's object, seen at ({wanted.x:.3f}, {wanted.y:.3f}), "
            "is not on the table or has two targets.",
        )
    distance = np.linalg.norm(scene.poses[:, :2] - (wanted.x, wanted.y), axis=1)
    row = min(alike, key=lambda k: (max(unlike[k], CONFIG.twins), distance[k]))
    return row, wanted.yaw + float(turn[row])
