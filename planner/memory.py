"""What pushing has shown of each object. It outlasts a goal, and follows an object into any slot."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from slotpush.core.encoding.slot_layout import POSE, SIZE
from slotpush.core.errors import require
from slotpush.core.formats.memory import MOST_OBJECTS, MOST_PUSHES, read_memory, write_memory
from slotpush.core.geometry import rotate, wrap_angle
from slotpush.planner.model import Model
from slotpush.planner.perception.alignment import align
from slotpush.planner.perception.scene import Scene


@dataclass(frozen=True)
class MemoryConfig:
    moved: float = 0.003  # m, at an object's radius of gyration; less may be the camera's noise
    bumped: float = 0.3  # another object may have moved by this share of a pushed one's travel
    # An object has changed if its code misses by this many expected errors, and no code would have missed by
    # this share less. This much of its evidence is then kept.
    changed: tuple[float, float, float] = (3.0, 0.5, 0.2)
    least_turn_error: float = 0.15  # rad
    # A symmetric object that is this far from its place, in metres or radians, may face any way.
    disturbed: tuple[float, float] = (0.02, 0.3)


@dataclass(frozen=True, eq=False)
class Row:
    """One object. All is along the axes of `key`, its slot as last seen, whose pose is the tracked one."""

    key: np.ndarray
    evidence: np.ndarray
    pushes: np.ndarray  # (P, 8): the stroke from the centroid, the pusher's radius, and the motion


class Memory:
    config = MemoryConfig()

    def __init__(self, model: Model) -> None:
        self._model = model
        self.forget()

    def forget(self) -> None:
        self._rows: list[Row] = []
        self._bound: dict[int, int] = {}  # from the last look's slots to their rows

    def recall(self, scene: Scene, symmetry: np.ndarray) -> np.ndarray | None:
        """Bind the rows to a look's objects, and give those objects' codes. None if nothing is known."""
        self._bound = {}
        if not self._rows:
            return None
        keys, slots = np.stack([row.key for row in self._rows]), scene.slots
        turns = align(scene.layout.spectra(keys), scene.spectra[:, None])[0]
        astray = wrap_angle(turns - keys[:, 2], symmetry[:, None])
        apart = np.linalg.norm(slots[:, None, :2] - keys[:, :2], axis=2)
        lost = (symmetry[:, None] != 1) & (
            (apart > self.config.disturbed[0]) | (np.abs(astray) > self.config.disturbed[1])
        )
        turns = keys[:, 2] + astray
        binding, evidence, codes = self._model.recall(
            slots, keys, [row.evidence for row in self._rows], turns
        )
        rows = [row for row, column in zip(self._rows, binding.T, strict=True) if not column.any()]
        for k, n in np.argwhere(binding * ~lost).tolist():
            self._bound[k] = len(rows)
            rows.append(Row(slots[k], evidence[k], _turned(self._rows[n].pushes, turns[k, n])))
        self._rows = rows
        return codes * (binding * ~lost).any(1, keepdims=True)

    def learn(self, before: Scene, push: np.ndarray, after: Scene, symmetry: np.ndarray) -> None:
        """From a push between the last look that was recalled and a new one, in the tracker's order.

        A push that moved several objects far teaches nothing. Nor does a blade's, one that ends by a wall, or
        one of a round object, whose turn is unseen.
        """
        count = len(symmetry)
        turns = wrap_angle(align(before.spectra[:count], after.spectra[:count])[0], symmetry)
        motions = np.column_stack([(after.poses[:count] - before.poses[:count])[:, :2], turns])
        travel = np.hypot(*motions[:, :2].T) + before.slots[:count, SIZE] * np.abs(turns)
        setup = self._model.setup
        gaps = [wall.distance(after.poses) - after.radii for wall in setup.walls]
        moved = np.flatnonzero(travel > self.config.moved).tolist()
        for k in moved:
            alone = (
                (travel > self.config.bumped * travel[k]).sum() == 1
                and symmetry[k]
                and not after.objects[k].hidden
                and not setup.pusher.width
                and all(gap[k] > 0 for gap in gaps)
            )
            if alone and k not in self._bound:
                self._bound[k] = len(self._rows)
                self._rows.append(self.blank(before.slots[k]))
            if k in self._bound:
                row, motion = self._rows[self._bound[k]], motions[k]
                if alone:
                    stroke = push - np.tile(before.poses[k, :2], 2)
                    row, motion = self.taught(row, stroke, setup.pusher.radius, motion, symmetry[k])
                key = np.r_[row.key[POSE] + motion, row.key[POSE.stop :]].astype(np.float32)
                self._rows[self._bound[k]] = replace(row, key=key)
        self._rows, self._bound = self._rows[-MOST_OBJECTS:], {}

    def blank(self, slot: np.ndarray) -> Row:
        return Row(slot, self._model.no_evidence, np.zeros((0, 8)))

    def predict(self, row: Row, stroke: np.ndarray, radius: float) -> tuple[np.ndarray, float]:
        """A lone object's motion with its code and with none, (2, 3); and the first's expected error."""
        slot = _centred(row.key)
        code = self._model.recall(slot, slot, [row.evidence], np.zeros((1, 1)))[2]
        poses, error, _ = self._model.step(
            np.stack([slot, slot]), np.stack([stroke, stroke]), radius, np.stack([code, 0 * code])
        )
        return poses[:, 0], float(error[0, 0])

    def taught(
        self, row: Row, stroke: np.ndarray, radius: float, motion: np.ndarray, symmetry: int = 1
    ) -> tuple[Row, np.ndarray]:
        """The row with one more push in it, and that push's motion.

        Of the turns that a symmetry allows, the model picks the one that the push likeliest caused.
        """
        (predicted, error), size = self.predict(row, stroke, radius), row.key[SIZE]
        steps = np.array([0, -1, 1] if symmetry > 1 else [0]) * 2 * np.pi / symmetry
        offsets = wrap_angle(motion[2] - predicted[0, 2], symmetry) + steps
        motions = np.column_stack([np.tile(motion[:2], (len(steps), 1)), predicted[0, 2] + offsets])
        evidence, caused = self._model.evidence(_centred(row.key), stroke, radius, motions)
        spread = max(error / size, self.config.least_turn_error)
        best = (np.log(caused + 1e-6) - np.abs(offsets) / spread).argmax()
        gaps = predicted - motions[best]
        with_code, without = np.hypot(*gaps[:, :2].T) + size * np.abs(gaps[:, 2])
        errors, share, kept = self.config.changed
        changed = caused[best] > 0.5 and with_code > errors * error and without < share * with_code
        return Row(
            row.key,
            (kept if changed else self._model.fade) * row.evidence + evidence[best],
            np.vstack([row.pushes, np.r_[stroke, radius, motions[best]]])[-MOST_PUSHES:],
        ), motions[best]

    def save(self, path: Path) -> None:
        write_memory(path, [(row.key, row.pushes) for row in self._rows])

    def load(self, path: Path) -> None:
        """The file holds pushes and not codes, so that any bundle can learn from it."""
        require(self._model.has_codes, "This bundle has no physics codes, so it cannot use a memory.")
        rows = []
        for key, pushes in read_memory(path, self._model.layout.size):
            row = self.blank(key)
            for push in pushes:
                row = self.taught(row, push[:4], push[4], push[5:])[0]
            rows.append(row)
        self._rows, self._bound = rows, {}


def _centred(key: np.ndarray) -> np.ndarray:
    return np.r_[np.zeros(POSE.stop, np.float32), key[POSE.stop :]][None]


def _turned(pushes: np.ndarray, turn: float) -> np.ndarray:
    pushes, vectors = pushes.copy(), [0, 1, 2, 3, 5, 6]
    pushes[:, vectors] = rotate(pushes[:, vectors].reshape(-1, 3, 2), turn).reshape(-1, 6)
    return pushes
