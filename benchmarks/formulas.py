"""Dynamics with no learning, for slotpush's own search. They show what the learned transition adds.

slotpush evaluate --task pose --planner benchmarks.formulas:quasi_static
"""

from collections.abc import Callable, Sequence

import numpy as np

from slotpush.planner import Planner, SeenObject

Step = Callable[[np.ndarray, np.ndarray], np.ndarray]

INCREMENT = 0.003  # m of stroke
FRICTION = 0.3  # between the simulator's rod and its objects: the product of their coefficients


def _mean_radius(outline: np.ndarray) -> float:
    """The mean distance of an area from the origin, from the thin triangles that its edges make with that."""
    following = np.roll(outline, -1)
    areas = (outline.conj() * following).imag
    return float(np.abs(outline + following) @ areas / (3 * areas.sum()))


def limit_surface(
    objects: Sequence[SeenObject], pusher_radius: float, masses: np.ndarray | None = None
) -> Step:
    """Lynch, Maekawa and Tanie (1992): an ellipsoidal limit surface, and a contact that sticks or slides.

    Objects do not push each other. `masses` are their centres of mass, as x + iy from each centroid.
    """
    outlines = np.array([seen.outline @ [1, 1j] for seen in objects])
    masses = np.zeros(len(objects)) if masses is None else masses
    ratios, outlines = np.array([_mean_radius(outline) for outline in outlines]), outlines - masses[:, None]
    radii = np.abs(outlines).max(1)

    def step(poses: np.ndarray, pushes: np.ndarray) -> np.ndarray:
        centres, turns = poses[..., 0] + 1j * poses[..., 1].astype(float), poses[..., 2].astype(float)
        centres += masses * np.exp(1j * turns)
        start, end = pushes[:, 0] + 1j * pushes[:, 1], pushes[:, 2] + 1j * pushes[:, 3]
        shares = np.linspace(0, 1, 2 + int(np.abs(end - start).max() / INCREMENT))[1:]
        for share in shares:
            tips = start + share * (end - start)
            rows, which = np.nonzero(np.abs(tips[:, None] - centres) < radii + pusher_radius)
            # From here on, all is in each object's own frame.
            back = np.exp(-1j * turns[rows, which])
            tip, velocity = (tips[rows] - centres[rows, which]) * back, (end - start)[rows] * back
            contact = outlines[which, np.abs(outlines[which] - tip[:, None]).argmin(1)]
            gap = np.abs(contact - tip) + 1e-9
            normal, square = (contact - tip) / gap, ratios[which] ** 2
            across = 1j * contact
            sticking = velocity - across * (across.conj() * velocity).real / (square + np.abs(contact) ** 2)
            cone = np.arctan(FRICTION)
            force = normal * np.exp(1j * np.angle(sticking * normal.conj()).clip(-cone, cone))
            spin = (across.conj() * force).real / square
            retreat = np.maximum(((force + across * spin) * normal.conj()).real, 0.1)
            amount = np.maximum(pusher_radius - gap, 0) / retreat
            centres[rows, which] += amount * force / back
            turns[rows, which] += amount * spin
        centres -= masses * np.exp(1j * turns)
        return np.stack([centres.real, centres.imag, turns], 2)

    return step


def quasi_static(seed: int, bundle: str | None, setup: str | None) -> Planner:
    return Planner.load(bundle, seed=seed, setup=setup, dynamics=limit_surface)


def no_motion(seed: int, bundle: str | None, setup: str | None) -> Planner:
    """Every push scores the same, so this is what the proposals and the vetoes achieve alone."""
    return Planner.load(bundle, seed=seed, setup=setup, dynamics=lambda *_: lambda poses, _: poses)
