"""What is on an object's surface: paint, print, photographs and the grain of a material."""

import colorsys
import string
from functools import cache
from importlib.resources import files

import cv2
import numpy as np

from slotpush.core.camera.images import Image, decode_image

SIDE = 96  # texels across a panel; a camera gives an object fewer pixels than that
# Files in scikit-image's wheel, each CC0 or in the public domain. The two sets share none.
TRAINING_PHOTOS = ("astronaut.png", "coffee.png", "ihc.png", "retina.jpg", "camera.png", "coins.png")
TRAINING_MATERIALS = ("brick.png", "grass.png", "gravel.png")
TEST_PHOTOS = ("chelsea.png", "rocket.jpg", "hubble_deep_field.jpg")
_FONTS = (cv2.FONT_HERSHEY_SIMPLEX, cv2.FONT_HERSHEY_TRIPLEX, cv2.FONT_HERSHEY_SCRIPT_COMPLEX)


@cache
def _photo(name: str) -> Image:
    return decode_image(np.frombuffer((files("skimage") / "data" / name).read_bytes(), np.uint8), name)


def photo_crop(names: tuple[str, ...], shape: tuple[int, ...], rng: np.random.Generator) -> Image:
    """A random part of one of these photographs, turned, with its channels in any order."""
    photo = _photo(names[rng.integers(len(names))])
    side = int(min(photo.shape[:2]) * rng.uniform(0.15, 1))
    top, left = rng.integers(np.array(photo.shape[:2]) - side + 1)
    crop = cv2.resize(
        photo[top : top + side, left : left + side], (max(shape[:2]),) * 2, None, 0, 0, cv2.INTER_AREA
    )
    return np.ascontiguousarray(
        np.rot90(crop, int(rng.integers(4)))[: shape[0], : shape[1], rng.permutation(3)]
    )


def any_color(rng: np.random.Generator) -> np.ndarray:
    """A third are white, grey or black."""
    if rng.random() < 0.33:
        return (rng.choice([25, 235, rng.uniform(25, 235)]) * rng.uniform(0.93, 1.07, 3)).clip(0, 255)
    return 255 * np.array(colorsys.hsv_to_rgb(rng.random(), rng.uniform(0.25, 1), rng.uniform(0.3, 1)))


def scribble(canvas: Image, color: np.ndarray, size: float, rng: np.random.Generator) -> None:
    """Draw one mark about `size` pixels across: a word, a patch, a stripe, a ring or a curve."""
    place, ink = rng.uniform(0, canvas.shape[1::-1]), color.tolist()
    at, kind, thick = place.astype(int).tolist(), rng.integers(7), int(rng.integers(1, 4))
    half = (size / 2 * rng.uniform(0.25, 1, 2)).astype(int) + 1
    if kind < 2:
        for line in range(rng.choice([1, 1, 3])):
            word = "".join(rng.choice(list(string.ascii_letters + string.digits), rng.integers(2, 9)))
            corner = at[0] - int(size / 2), at[1] + int(line * size / 3)
            cv2.putText(canvas, word, corner, _FONTS[rng.integers(3)], size / 80, ink, thick, cv2.LINE_AA)
    elif kind == 2:
        cv2.rectangle(
            canvas, (at - half).tolist(), (at + half).tolist(), ink, int(rng.choice([-1, -1, thick]))
        )
    elif kind == 3:
        fill, sweep = int(rng.choice([-1, -1, thick])), rng.choice([360, 360, rng.uniform(90, 270)])
        cv2.ellipse(canvas, at, half.tolist(), rng.uniform(0, 360), 0, sweep, ink, fill, cv2.LINE_AA)
    elif kind == 4:
        angle = rng.choice([0, 0, np.pi / 2, rng.uniform(0, np.pi)])
        along = 3 * size * np.array([np.cos(angle), np.sin(angle)])
        ends = np.array([place - along, place + along]).astype(int).tolist()
        cv2.line(canvas, ends[0], ends[1], ink, int(rng.choice([thick, half[0]])), cv2.LINE_AA)
    else:
        corners = (place + rng.uniform(-0.5, 0.5, (rng.integers(3, 7), 2)) * size).astype(np.int32)
        if kind == 5:
            cv2.fillPoly(canvas, [corners], ink, cv2.LINE_AA)
        else:
            cv2.polylines(canvas, [corners], False, ink, thick, cv2.LINE_AA)


def _panel(base: np.ndarray, busy: float, photos: tuple[str, ...], rng: np.random.Generator) -> Image:
    knots = base + rng.normal(0, rng.choice([2, 8, 30]), (*rng.integers(2, 7, 2), rng.choice([1, 3])))
    panel = np.asarray(cv2.resize(knots, (SIDE, SIDE)).clip(0, 255), np.uint8)
    if rng.random() < 0.4 * busy:
        rows, columns = (SIDE * rng.uniform(0.35, 1.4, 2)).clip(max=SIDE).astype(int)
        top, left = rng.integers((SIDE - rows + 1, SIDE - columns + 1))
        panel[top : top + rows, left : left + columns] = photo_crop(photos, (rows, columns), rng)
    inks = [any_color(rng) for _ in range(4)]
    for size in -np.sort(-rng.uniform(0.12, 0.95, rng.poisson(6 * busy))):
        scribble(panel, inks[rng.integers(4)], size * SIDE, rng)
    return panel


def _banded(base: np.ndarray, inks: list[np.ndarray], rng: np.random.Generator) -> Image:
    panel = np.full((SIDE, SIDE, 3), base, np.uint8)
    for ink in rng.permutation(inks)[: rng.integers(1, 4)]:
        start, width = rng.integers((0, SIDE // 12), (SIDE, SIDE // 2))
        panel[max(start - width // 2, 0) : start + width // 2] = ink
    for size in -np.sort(-rng.uniform(0.15, 1, rng.poisson(4))):
        scribble(panel, inks[rng.integers(len(inks))], size * SIDE, rng)
    return np.ascontiguousarray(np.rot90(panel, rng.choice(4, p=[0.35, 0.15, 0.35, 0.15])))


def draw_packaging(rng: np.random.Generator) -> Image:
    """A print with bands from edge to edge, which look like the seams between packed boxes."""
    base, inks = any_color(rng), [any_color(rng) for _ in range(4)]
    top = _banded(base, inks, rng)
    return np.vstack([top, top if rng.random() < 0.3 else _banded(base, inks, rng)])


def draw_print(rng: np.random.Generator, photos: tuple[str, ...] = TRAINING_PHOTOS, busy: float = 1) -> Image:
    """A texture whose upper half is an object's top, and whose lower half goes twice round its sides.

    With `busy` at 0 it is bare material, with nothing printed on it.
    """
    base = any_color(rng)
    sides = _panel(base, busy, photos, rng)
    if rng.random() < 0.3 * (0.3 + busy):  # a lid, a cap or a base in another colour
        edge = int(rng.uniform(0.05, 0.5) * SIDE)
        sides[np.s_[:edge] if rng.random() < 0.6 else np.s_[-edge:]] = any_color(rng)
    lid = any_color(rng) if rng.random() < 0.2 + 0.25 * busy else base
    if rng.random() < 0.15:  # bare metal
        lid = rng.uniform(110, 225) * rng.uniform(0.97, 1.03, 3)
    return np.vstack([_panel(lid, busy * (rng.random() < 0.75), photos, rng), sides])
