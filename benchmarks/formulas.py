"""Dynamics with no learning, for slotpush's own search. They show what the learned transition adds.

slotpush evaluate --task pose --planner benchmarks.formulas:quasi_static
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from slotpush.core.setup import Fixture, Setup
from slotpush.core.tool import Tool
from slotpush.planner import Planner, SeenObject
from slotpush.planner.search.choice import WIDE_EFFORTS, Choice, Problem

Step = Callable[[np.ndarray, np.ndarray], np.ndarray]

INCREMENT = 0.003  # m of stroke
ROUNDS = 4  # in which the overlaps that an increment makes are undone
FRICTION = 0.3  # at any contact; about the product of the simulator's coefficients
SLOP = 0.0002  # m of overlap that is left alone


class _Contacts(NamedTuple):
    """Something presses on each of these objects. Points are x + iy."""

    rows: np.ndarray
    objects: np.ndarray
    points: np.ndarray
    normals: np.ndarray  # into the object
    depths: np.ndarray
    slips: np.ndarray  # how the thing that presses has moved in this increment


def _mean_radius(outline: np.ndarray) -> float:
    """The mean distance of an area from the origin, from the thin triangles that its edges make with that."""
    following = np.roll(outline, -1)
    areas = (outline.conj() * following).imag
    return float(np.abs(outline + following) @ areas / (3 * areas.sum()))


def limit_surface(
    objects: Sequence[SeenObject],
    pusher_radius: float,
    masses: np.ndarray | None = None,
    width: float = 0.0,
    walls: Sequence[Fixture] = (),
    collide: bool = True,
) -> Step:
    """Lynch, Maekawa and Tanie (1992): an ellipsoidal limit surface, and contacts that stick or slide.

    The tool, the walls and, if they `collide`, other objects all press on an object by that one rule.
    `masses` are the centres of mass, as x + iy from each centroid.
    """
    tool, outlines = Tool(pusher_radius, width), np.array([seen.outline @ [1, 1j] for seen in objects])
    masses = np.zeros(len(objects)) if masses is None else masses
    squares, outlines = np.square([_mean_radius(one) for one in outlines]), outlines - masses[:, None]
    radii, outward = (
        np.abs(outlines).max(1),
        np.exp(1j * np.angle(np.roll(outlines, 1, 1) - np.roll(outlines, -1, 1))) * 1j,
    )

    def step(poses: np.ndarray, pushes: np.ndarray) -> np.ndarray:
        turns = poses[..., 2].astype(float)
        centres = poses[..., 0] + 1j * poses[..., 1] + masses * np.exp(1j * turns)
        start, along = pushes[:, 0] + 1j * pushes[:, 1], (pushes[:, 2:] - pushes[:, :2]) @ [1, 1j]
        heading, count = np.exp(1j * np.angle(along)), 1 + int(np.abs(along).max() / INCREMENT)

        def placed(rows: np.ndarray, ks: np.ndarray) -> np.ndarray:
            return outlines[ks] * np.exp(1j * turns[rows, ks, None]) + centres[rows, ks, None]

        def of_tool(tips: np.ndarray) -> _Contacts:
            rows, ks = np.nonzero(tool.gaps((centres - tips[:, None]) / heading[:, None]) < radii)
            points = placed(rows, ks)
            gaps = tool.gaps((points - tips[rows, None]) / heading[rows, None])
            point = points[np.arange(len(rows)), gaps.argmin(1)]
            normal = heading[rows] if width else np.exp(1j * np.angle(point - tips[rows]))
            return _Contacts(rows, ks, point, normal, -gaps.min(1), along[rows] / count)

        def of_wall(wall: Fixture, moved: np.ndarray) -> _Contacts:
            rows, ks = np.nonzero((wall.distance(_xy(centres)) < radii) & (moved != 0))
            points, own = placed(rows, ks), centres[rows, ks]
            gaps, nearest = wall.distance(_xy(points)), np.clip(_xy(own), *wall.corners[[0, 2]]) @ [1, 1j]
            point, normal = points[np.arange(len(rows)), gaps.argmin(1)], np.exp(1j * np.angle(own - nearest))
            return _Contacts(rows, ks, point, normal, -gaps.min(1), 0 * own)

        def of_others(moved: np.ndarray) -> list[_Contacts]:
            """Each object's deepest point in another. The two share the work of parting."""
            near = np.abs(centres[:, :, None] - centres[:, None]) < radii[:, None] + radii
            rows, a, b = np.nonzero(
                near & ~np.eye(len(radii), dtype=bool) & (moved[:, :, None] != moved[:, None])
            )
            points, rim, each = placed(rows, a)[:, ::2], placed(rows, b), np.arange(len(rows))
            nearest = np.abs(points[:, :, None] - rim[:, None]).argmin(2)
            normals = outward[b[:, None], nearest] * np.exp(1j * turns[rows, b, None])
            offsets = (rim[each[:, None], nearest] - points) / normals
            depths = np.where(np.abs(offsets) < 2 * INCREMENT, offsets.real, -1)
            point, normal, depth = (one[each, depths.argmax(1)] for one in (points, normals, depths))
            return [
                _Contacts(rows, own, point, side * normal, depth / 2, moved[rows, other])
                for own, other, side in ((a, b, 1), (b, a, -1))
            ]

        for share in np.arange(1, count + 1) / count:
            before = centres.copy()
            for _ in range(ROUNDS if walls or (collide and len(radii) > 1) else 1):
                moved = centres - before
                found = [of_tool(start + share * along), *(of_wall(wall, moved) for wall in walls)]
                found += of_others(moved) if collide else []
                contacts = _Contacts(*map(np.concatenate, zip(*found, strict=True)))
                rows, ks, points, normals, depths, slips = (one[contacts.depths > SLOP] for one in contacts)
                if not len(rows):
                    break
                across, slips = 1j * (points - centres[rows, ks]), slips - moved[rows, ks]
                slips += normals * (depths - (slips / normals).real)
                sticking = slips - across * (across.conj() * slips).real / (squares[ks] + np.abs(across) ** 2)
                cone = np.arctan(FRICTION)
                force = normals * np.exp(1j * np.angle(sticking / normals).clip(-cone, cone))
                spin = (across.conj() * force).real / squares[ks]
                amount = depths / np.maximum(((force + across * spin) / normals).real, 0.1)
                np.add.at(centres, (rows, ks), amount * force)
                np.add.at(turns, (rows, ks), amount * spin)
        centres -= masses * np.exp(1j * turns)
        return np.stack([centres.real, centres.imag, turns], 2)

    return step


def _xy(points: np.ndarray) -> np.ndarray:
    return np.stack([points.real, points.imag], -1)


def quasi_static(seed: int, bundle: str | None, setup: Setup | str | None) -> Planner:
    setup = Setup.load(setup)
    formula = partial(limit_surface, width=setup.pusher.tool.width, walls=setup.walls)
    return Planner.load(bundle, seed=seed, setup=setup, dynamics=formula)


class _Sweeping(Planner):
    """Of strokes that score alike, the search takes the shortest. With no model, a long one does more."""

    def _choose(self, problem: Problem, rng: np.random.Generator, deadline: float) -> Choice | None:
        if problem.stalled:
            problem = replace(problem, efforts=(replace(WIDE_EFFORTS[1], stops=1),), stalled=False)
        return super()._choose(problem, rng, deadline)


def no_motion(seed: int, bundle: str | None, setup: Setup | str | None) -> Planner:
    """Every push scores the same, so this is what the proposals and the vetoes achieve alone."""
    return _Sweeping.load(bundle, seed=seed, setup=setup, dynamics=lambda *_: lambda poses, _: poses)
