"""Textures for the table and for what lies around it."""

import colorsys
from collections.abc import Callable, Sequence

import cv2
import numpy as np

from slotpush.core.camera.images import Image
from slotpush.sim.objects.part import Color

TEXELS = 384  # along each side; a texture is mirrored to cover more
MIN_CONTRAST = 70  # RGB distance from a surface's mean colour to every object's
_TRIES = 60

Pattern = Callable[[np.random.Generator], np.ndarray]


def clouds(rng: np.random.Generator, rows: int, columns: int, size: int = TEXELS) -> np.ndarray:
    """Smooth noise of about unit deviation, with this many features down and across."""
    knots = rng.standard_normal((rows, columns), np.float32)
    return cv2.resize(knots, (size, size), interpolation=cv2.INTER_CUBIC)


def _plain(rng: np.random.Generator) -> np.ndarray:
    return 0.15 * clouds(rng, 6, 6)


def _wood(rng: np.random.Generator) -> np.ndarray:
    across = np.linspace(0, 1, TEXELS, dtype=np.float32)[:, None]
    rings = np.sin(across * rng.uniform(60, 300) + rng.uniform(2, 9) * clouds(rng, 9, 4))
    planks = rng.normal(0, 0.7, rng.integers(1, 9))
    plank = np.minimum(across * len(planks), len(planks) - 1).astype(int)
    seams = np.diff(plank, axis=0, prepend=0) * rng.uniform(0, 3)
    return (
        0.6 * rings * np.abs(rings) + 0.5 * clouds(rng, 200, 10) + (planks[plank] - seams).astype(np.float32)
    )


def _cloth(rng: np.random.Generator) -> np.ndarray:
    """Threads and folds, and sometimes stripes or checks."""
    weave = 0.4 * (clouds(rng, 300, 30) + clouds(rng, 30, 300)) + 0.5 * clouds(rng, 5, 12)
    stripes = np.sign(np.sin(np.arange(TEXELS, dtype=np.float32) * rng.uniform(0.1, 0.8)))
    down, across = (rng.random(2) < 0.4).tolist()
    return weave + 0.6 * (down * stripes[:, None] + across * stripes)


def _speckle(rng: np.random.Generator) -> np.ndarray:
    grains = int(rng.integers(60, 300))
    return clouds(rng, grains, grains) + 0.3 * clouds(rng, 16, 16)


def _marbled(rng: np.random.Generator) -> np.ndarray:
    """Veins, stains and wear."""
    field = clouds(rng, 5, 5) + 0.4 * clouds(rng, 14, 14) + 0.12 * clouds(rng, 50, 50)
    return 0.6 * field - rng.uniform(-1, 2.5) * np.exp(-200 * field**2)


def _ruled(rng: np.random.Generator) -> np.ndarray:
    """A cutting mat's lines, or a breadboard's holes."""
    pitch = int(rng.integers(10, 32))
    offset = np.abs(np.arange(TEXELS, dtype=np.float32) % pitch - pitch // 2)
    if rng.random() < 0.4:
        return rng.uniform(-3, 3) * (np.minimum(offset[:, None], offset) < 1).astype(np.float32)
    return -rng.uniform(3, 9) * np.clip(rng.uniform(1.5, 3) - np.hypot(offset[:, None], offset), 0, 1)


PATTERNS: tuple[Pattern, ...] = (
    _plain,
    _plain,
    _wood,
    _wood,
    _wood,
    _cloth,
    _cloth,
    _speckle,
    _marbled,
    _ruled,
)


def surface(rng: np.random.Generator, avoid: Sequence[Color]) -> Image:
    """A random texture, pale to dark, on which objects of these colours stand out."""
    pattern = PATTERNS[rng.integers(len(PATTERNS))]
    color = _color(rng, avoid, wooden=pattern is _wood)
    # Each unit of the pattern moves the colour this far: mostly in brightness, a little in hue.
    swing = rng.uniform(0.02, 0.1) * (color + 40) * rng.uniform(0.7, 1.3, 3)
    shades = np.clip(color + np.linspace(-8, 8, 256)[:, None] * swing, 0, 255).astype(np.uint8)
    levels = np.clip(pattern(rng) * 16 + 128, 0, 255).astype(np.uint8)
    return np.asarray(cv2.applyColorMap(levels, shades[:, None]), np.uint8)


def _color(rng: np.random.Generator, avoid: Sequence[Color], wooden: bool) -> np.ndarray:
    tried = []
    for _ in range(_TRIES):
        if wooden:
            hue, saturation, value = rng.uniform((0.04, 0.1, 0.25), (0.12, 0.65, 0.95))
        else:
            hue, value = rng.random(), rng.uniform(0.08, 0.98)
            saturation = rng.uniform(0, 0.15 if rng.random() < 0.55 else 0.9)
        color = 255 * np.array(colorsys.hsv_to_rgb(hue, saturation, value))
        contrast = np.linalg.norm(np.reshape(avoid, (-1, 3)) - color, axis=1).min(initial=np.inf)
        if contrast >= MIN_CONTRAST:
            return color
        tried.append((contrast, color))
    return max(tried, key=lambda pair: pair[0])[1]
