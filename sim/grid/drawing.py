"""What the grid worlds look like: one sprite for each library object, on black."""

from functools import lru_cache
from itertools import product

import numpy as np
from numpy.typing import NDArray

from slotpush.sim.grid.world import GridWorld, Ints

CELL = 10  # pixels
DIMMEST = 100  # of 255: every colour has a channel at least this bright, so that it stands out from black


def render(world: GridWorld, ids: Ints, cells: Ints) -> NDArray[np.uint8]:
    """Boards -> RGB images (B, H, W, 3)."""
    images = np.zeros((len(ids), world.side, CELL, world.side, CELL, 3), np.uint8)
    images[np.arange(len(ids))[:, None], cells[..., 0], :, cells[..., 1]] = sprites(world)[ids]
    return images.reshape(len(ids), world.side * CELL, world.side * CELL, 3)


@lru_cache(maxsize=8)
def sprites(world: GridWorld) -> NDArray[np.uint8]:
    """(N, CELL, CELL, 3). Shapes repeat through the library; colours do not."""
    ids = np.arange(world.library_size)
    shapes = _shapes()
    if world.game == "rush-hour":
        masks = np.stack([np.rot90(shapes[1], -heading) for heading in world.headings(ids)])
    else:
        masks = shapes[ids % len(shapes)]
    return (masks[..., None] * palette(world.library_size)[:, None, None]).astype(np.uint8)


def palette(count: int) -> NDArray[np.uint8]:
    """Colours, each as far as possible from those before it."""
    levels = np.linspace(0, 255, max(9, int(np.cbrt(2 * count)) + 1)).round()
    choices = np.array([colour for colour in product(levels, repeat=3) if max(colour) >= DIMMEST])
    nearest = np.square(choices).sum(1)
    colours = []
    for _ in range(count):
        colours.append(choices[nearest.argmax()])
        nearest = np.minimum(nearest, np.square(choices - colours[-1]).sum(1))
    return np.array(colours, np.uint8)


def _shapes() -> NDArray[np.bool_]:
    """Disc, triangle (pointing north), square, diamond, cross, house and hourglass. Each spans its cell."""
    y, x = np.meshgrid(*[(np.arange(CELL) + 0.5) * 2 / CELL - 1] * 2, indexing="ij")
    return np.stack(
        [
            x**2 + y**2 <= 1,
            abs(x) <= (y + 1.2) / 2,
            np.ones_like(x, bool),
            abs(x) + abs(y) <= 1.1,
            np.minimum(abs(x), abs(y)) <= 0.4,
            abs(x) <= y + 1.1,
            abs(x) <= abs(y) + 0.1,
        ]
    )
