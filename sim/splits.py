"""Which objects may share a scene.

The library's ids stand in a ring. A training scene comes from one arc of about a third of it, so
objects farther apart on the ring never share one: 31% of all pairs in the built-in library.
"""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from slotpush.core.errors import require, require_choice

SPLITS = ("test", "train", "novel", "all", "everyday")


def _arc(library_size: int) -> int:
    return int(0.35 * library_size) + 1


def held_out(a: int, b: int, library_size: int) -> bool:
    """Whether these two ids never share a training scene."""
    return min((a - b) % library_size, (b - a) % library_size) >= _arc(library_size)


def has_held_out_pair(ids: Sequence[int], library_size: int) -> bool:
    return any(held_out(a, b, library_size) for a, b in combinations(ids, 2))


def most_objects(split: str, library_size: int) -> int:
    return _arc(library_size) if split == "train" else library_size


def check_split(split: str, library_size: int, count: int, file: object = None) -> None:
    require_choice("split", split, SPLITS)
    most = most_objects(split, library_size)
    require(
        count <= most,
        f"The scene needs {count} objects, but the `{split}` split of {file or 'the library'} gives at most "
        f"{most} of its {library_size}. Add objects to the library, ask for fewer, or use the split `all`.",
    )
    possible = split != "test" or count == 1 or held_out(0, library_size // 2, library_size)
    require(possible, f"A library of {library_size} is too small to hold pairs out. Use the split `all`.")


def draw_ids(split: str, library_size: int, count: int, rng: np.random.Generator) -> list[int]:
    """The objects of one scene. A lone object has no pair, so on `test` it may be any."""
    while True:
        ids = rng.choice(most_objects(split, library_size), count, replace=False)
        ids = (ids + rng.integers(library_size)) % library_size
        if split != "test" or count == 1 or has_held_out_pair(ids.tolist(), library_size):
            return ids.tolist()
