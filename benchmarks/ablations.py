"""What the physics codes add. Each planner is slotpush's, with one part taken out or replaced.

slotpush evaluate --task loaded --planner benchmarks.ablations:no_codes
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from benchmarks.formulas import Step, limit_surface
from slotpush.planner import Planner, SeenObject
from slotpush.planner.history import History
from slotpush.planner.memory import Memory
from slotpush.planner.perception.scene import Scene
from slotpush.planner.search.dynamics import Dynamics
from slotpush.planner.search.extensions import own_dynamics


class _NoCodes(Planner):
    def _remember(self, scene: Scene, executed: bool, history: History) -> None:
        """Every push is predicted as a first one is."""


class _BySlotOrder(Memory):
    """Row i belongs to slot i, in the encoder's own order: that of the votes, and so of the masks' areas."""

    _order = np.zeros(0, int)

    def recall(self, scene: Scene, symmetry: np.ndarray) -> np.ndarray | None:
        order = np.argsort([-found.mask.sum() for found in scene.objects])
        for n, row in enumerate(self._rows):
            owner = np.linalg.norm(scene.poses[:, :2] - row.key[:2], axis=1).argmin()
            if (heir := order[self._order.tolist().index(owner)]) != owner:
                self._rows[n] = replace(row, key=scene.slots[heir])
        self._order = order
        return super().recall(scene, symmetry)


class _Fitted(Planner):
    """The formula, about the centre of mass that best explains the pushes that the codes learn from."""

    GRID = np.array([complex(x, y) for x in range(-5, 6) for y in range(-5, 6) if x * x + y * y <= 25]) / 10
    PRIOR = 0.01  # m of miss, for a centre one radius from the centroid

    def _transition(
        self, scene: Scene, objects: Sequence[SeenObject], history: History
    ) -> tuple[Dynamics, np.ndarray]:
        centres = np.zeros(len(objects), complex)
        for k, n in self._memory._bound.items():
            centres[k] = self._centre(objects[k], self._memory._rows[n].pushes)

        def formula(seen: Sequence[SeenObject], radius: float) -> Step:
            return limit_surface(seen, radius, centres)

        return own_dynamics(formula, objects, self.setup.pusher.radius), centres.astype(np.complex64)

    def _centre(self, seen: SeenObject, pushes: np.ndarray) -> complex:
        # An object's pushes turn with it, so a fit is kept in the frame of its first stroke.
        stroke = complex(*(pushes[0, 2:4] - pushes[0, :2]))
        fits, key = vars(self).setdefault("_fits", {}), (round(abs(stroke), 7), len(pushes))
        if key not in fits:
            step = limit_surface(
                [seen] * len(self.GRID), pushes[0, 4], self.GRID * seen.radius, collide=False
            )
            gaps = step(np.zeros((len(pushes), len(self.GRID), 3)), pushes[:, :4]) - pushes[:, None, 5:]
            misses = np.hypot(gaps[..., 0], gaps[..., 1]) + 0.6 * seen.radius * np.abs(gaps[..., 2])
            best = (misses.sum(0) + self.PRIOR * np.abs(self.GRID)).argmin()
            fits[key] = self.GRID[best] * seen.radius / stroke
        return fits[key] * stroke


no_codes = _NoCodes.load
fitted_formula = _Fitted.load


def slot_order(seed: int, bundle: str | None, setup: str | None) -> Planner:
    planner = Planner.load(bundle, seed=seed, setup=setup)
    planner._memory = _BySlotOrder(planner.model)
    return planner
