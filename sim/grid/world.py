"""The rules of the paper's two grid worlds, for any number of boards at once.

Axes: B boards, K objects of a scene. `ids` (B, K) are library ids and `cells` (B, K, 2) are rows and columns.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from slotpush.core.errors import require, require_choice

Ints = NDArray[np.int64]

GAMES = ("shapes", "rush-hour")
MOVES = 4
MAX_LIBRARY = 10_000  # choosing a distinct colour for each object takes seconds here, and grows as N^2
STEPS = np.array([(-1, 0), (0, 1), (1, 0), (0, -1)])  # north, east, south, west


@dataclass(frozen=True)
class GridWorld:
    """An action is 4 x library id + move. A move off the grid or into an object does nothing."""

    game: str = "shapes"
    library_size: int = 10
    scene_size: int = 5
    side: int = 5

    def __post_init__(self) -> None:
        require_choice("environment", self.game, GAMES)
        for name in ("library_size", "scene_size", "side"):
            value = getattr(self, name)
            whole = isinstance(value, int | np.integer) and not isinstance(value, bool)
            require(whole and value >= 1, f"{name} must be a whole number from 1, not {value!r}.")
        require(
            self.library_size <= MAX_LIBRARY,
            f"A library of N = {self.library_size} objects is too large. Use at most {MAX_LIBRARY}.",
        )
        require(
            self.scene_size <= self.library_size,
            f"A scene of K = {self.scene_size} objects cannot be drawn from a library of "
            f"N = {self.library_size}. Raise the library size or lower the scene size.",
        )
        require(
            self.scene_size < self.side**2,
            f"{self.scene_size} objects leave no room to move on a {self.side} x {self.side} grid. "
            f"Use a scene size of at most {self.side**2 - 1}.",
        )

    def headings(self, ids: Ints) -> Ints:
        """Where each object's move 0 leads, as a row of STEPS. In Shapes that is always north."""
        return ids % MOVES if self.game == "rush-hour" else np.zeros_like(ids)

    def directions(self, actions: Ints) -> Ints:
        """The change of row and column that each action asks for, (B, 2)."""
        return STEPS[(self.headings(actions // MOVES) + actions) % MOVES]

    def place(self, boards: int, rng: np.random.Generator) -> Ints:
        """Random, distinct cells for the objects of each board."""
        flat = rng.random((boards, self.side**2)).argsort(1)[:, : self.scene_size]
        return np.stack(np.divmod(flat, self.side), 2)

    def inside(self, cells: Ints) -> NDArray[np.bool_]:
        return np.asarray(((cells >= 0) & (cells < self.side)).all(-1))

    def step(self, ids: Ints, cells: Ints, actions: Ints) -> tuple[Ints, NDArray[np.bool_]]:
        """The next cells, and on which boards something moved. An absent object's action does nothing."""
        mover = (ids == actions[:, None] // MOVES)[..., None]
        direction = self.directions(actions)
        target = (cells * mover).sum(1) + direction
        occupied = (cells == target[:, None]).all(2).any(1)
        moved = mover.any((1, 2)) & self.inside(target) & ~occupied
        return cells + mover * (direction * moved[:, None])[:, None], moved

    def replace_objects(self, ids: Ints, actions: Ints, permutations: Ints) -> tuple[Ints, Ints]:
        """Apply one permutation of the library (B, N) to each board's ids and action.

        The new action keeps the old one's direction on the grid, so the true dynamics are equivariant even
        where the new object has another heading.
        """
        old = actions // MOVES
        new = permutations[np.arange(len(actions)), old]
        moves = (actions + self.headings(old) - self.headings(new)) % MOVES
        return np.take_along_axis(permutations, ids, 1), MOVES * new + moves
