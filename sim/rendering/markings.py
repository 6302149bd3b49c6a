"""Real table tops are seldom bare.

Nothing here is an object: mats, marks, stains, glare and the table's edge.
"""

import string

import cv2
import numpy as np

from slotpush.core.camera.canvas import Canvas
from slotpush.core.camera.images import Image
from slotpush.core.geometry import rotate
from slotpush.sim.objects.prints import TRAINING_MATERIALS, TRAINING_PHOTOS, any_color, photo_crop, scribble
from slotpush.sim.rendering.table_tops import clouds, surface

SCORCHED_SHARE = 0.25


def _material(side: int, rng: np.random.Generator) -> Image:
    texture = surface(rng, ())
    if rng.random() < 0.35:  # a bolder pattern, whose cells and checks can pass for objects
        bold = rng.uniform(1.2, 2.2)
        texture = (bold * texture + (1 - bold) * texture.mean((0, 1))).clip(0, 255).astype(np.uint8)
    if rng.random() < 0.15:
        grain = photo_crop(TRAINING_MATERIALS, texture.shape, rng).astype(np.float32)
        texture = (
            (texture * (1 + (grain / grain.mean() - 1) * rng.uniform(0.1, 0.6))).clip(0, 255).astype(np.uint8)
        )
    turn = cv2.getRotationMatrix2D(
        (0, 0), rng.choice([0, 90, rng.uniform(0, 360)]), side / rng.uniform(200, 600)
    )
    return np.asarray(cv2.warpAffine(texture, turn, (side, side), borderMode=cv2.BORDER_REFLECT), np.uint8)


def _rectangle(side: int, centre: np.ndarray, size: np.ndarray, angle: float) -> np.ndarray:
    """A mask. The centre and the size are shares of the canvas."""
    corners = cv2.boxPoints(((centre * side).tolist(), (size * side).tolist(), angle))
    return cv2.fillConvexPoly(np.zeros((side, side), np.uint8), corners.astype(np.int32), (255,))


def _logo(table: Image, ink: np.ndarray, size: float, rng: np.random.Generator) -> None:
    """Bold print: a crescent or a ring, and a word beside it."""
    at, shape = rng.uniform(0, len(table), 2), np.zeros(table.shape[:2], np.uint8)
    for centre, share, value in ((at, 1, 255), (at + rng.normal(0, size / 8, 2), rng.uniform(0.6, 0.95), 0)):
        cv2.circle(shape, centre.astype(int).tolist(), int(share * size / 2), (value,), -1)
    if rng.random() < 0.6:
        word, corner = "".join(rng.choice(list(string.ascii_uppercase), 5)), (at + size * 0.55).astype(int)
        cv2.putText(
            shape, word, corner.tolist(), cv2.FONT_HERSHEY_DUPLEX, size / 45, (255,), int(size / 9) + 1
        )
    table[np.rot90(shape, int(rng.integers(4))) > 0] = ink


def _scorched(table: Image, rng: np.random.Generator) -> Image:
    """Burns, knots and smears: dark, ragged arcs and blots as large as small objects."""
    side, marks = len(table), np.zeros(table.shape[:2], np.uint8)
    for centre in rng.integers(side, size=(rng.integers(4, 18), 2)).tolist():
        radii = (side * rng.uniform(0.008, 0.045) * np.array([1, rng.uniform(0.2, 0.9)])).astype(int) + 1
        arc = cv2.ellipse2Poly(centre, radii, int(rng.integers(360)), 0, int(rng.uniform(90, 360)), 15)
        ragged = np.array(arc + rng.normal(0, 0.5, np.shape(arc)), np.int32)
        if rng.random() < 0.6:
            cv2.fillPoly(marks, [ragged], (255,), cv2.LINE_AA)
        else:
            cv2.polylines(marks, [ragged], False, (255,), int(rng.integers(1, 6)), cv2.LINE_AA)
    worn = (1 - rng.uniform(0, 0.25) * (clouds(rng, 150, 150, side) + 1)).clip(0.2, 1)
    ink = cv2.GaussianBlur(marks, (0, 0), rng.uniform(0.3, 0.9)) / 255 * worn
    return (table * (1 - ink[..., None] * rng.uniform(0.5, 0.85) * rng.uniform(0.92, 1.08, 3))).astype(
        np.uint8
    )


def draw_table(side: int, rng: np.random.Generator) -> Image:
    """A square picture of an empty table, before any light falls on it."""
    table = _material(side, rng)
    if rng.random() < 0.25:  # a mat or a sheet, larger than any object
        mat = _rectangle(side, rng.uniform(0.3, 0.7, 2), rng.uniform(0.45, 1, 2), rng.normal(0, 8))
        cv2.copyTo(_material(side, rng), mat, table)
    if rng.random() < 0.45:
        marked, dark = table.copy(), rng.uniform(10, 90) * rng.uniform(0.8, 1.3, 3)
        for _ in range(rng.integers(1, 7)):
            scribble(
                marked, dark if rng.random() < 0.75 else any_color(rng), side * rng.uniform(0.02, 0.13), rng
            )
        for _ in range(rng.choice([0, 1, 2, 4])):
            _logo(marked, dark, side * rng.uniform(0.02, 0.09), rng)
        for spot in rng.integers(side, size=(rng.integers(8), 2)).tolist():  # crumbs and screw holes
            cv2.circle(marked, spot, int(rng.integers(1, 4)), any_color(rng).tolist(), -1, cv2.LINE_AA)
        # Ink lets the table's grain through, and wears off.
        ink = (rng.uniform(0.3, 1) + 0.2 * clouds(rng, 90, 90, side)).clip(0, 1)
        table = np.asarray(cv2.blendLinear(marked, table, ink, 1 - ink), np.uint8)
    return _scorched(table, rng) if rng.random() < SCORCHED_SHARE else table


def draw_room(side: int, rng: np.random.Generator) -> Image:
    """What shows beyond the table: a floor or a wall, with furniture and cables."""
    room = photo_crop(TRAINING_PHOTOS, (side, side), rng) if rng.random() < 0.5 else _material(side, rng)
    for _ in range(rng.integers(5)):
        ends = rng.integers(-side, 2 * side, size=(2, 2)).tolist()
        cv2.line(room, ends[0], ends[1], any_color(rng).tolist(), int(rng.integers(2, side // 12)))
    for _ in range(rng.integers(4)):
        scribble(room, any_color(rng), side * rng.uniform(0.1, 0.5), rng)
    return np.asarray(cv2.convertScaleAbs(room, alpha=rng.uniform(0.15, 1)), np.uint8)


def draw_backdrop(canvas: Canvas, rng: np.random.Generator) -> tuple[Image, np.ndarray]:
    """An empty table as this canvas shows it, often with a room behind; and half the table's sides."""
    side = canvas.shape[0]
    texture = Canvas((side, side), 1.3 * canvas.pitch)
    warp = canvas.homography() @ np.linalg.inv(texture.homography())
    table = cv2.warpPerspective(draw_table(side, rng), warp, (side, side), borderMode=cv2.BORDER_REFLECT)
    half = side * canvas.pitch * (rng.uniform(0.35, 0.7, 2) if rng.random() < 0.55 else np.full(2, 1.5))
    beyond = (np.abs(rotate(canvas.to_points(canvas.pixels), rng.normal(0, 0.05))) > half).any(2)
    if beyond.any():
        cv2.copyTo(draw_room(side, rng), beyond.view(np.uint8), table)
    return np.asarray(table, np.uint8), half


def draw_glare(side: int, rng: np.random.Generator) -> np.ndarray:
    """How much white a glossy table mirrors at each pixel, from 0 to 1: tubes, windows and bulbs."""
    glare = np.zeros((side, side), np.float32)
    for _ in range(rng.choice([0, 0, 0, 0, 1, 1, 3])):
        size = np.array([rng.uniform(0.04, 0.5), rng.uniform(0.01, 0.1)])
        patch = _rectangle(side, rng.random(2), size, rng.choice([0, 90, rng.uniform(0, 180)]))
        width = int(side * np.exp(rng.uniform(np.log(0.008), np.log(0.15)))) + 1
        glare += cv2.blur(cv2.blur(patch, (width, width)), (width, width)) * np.float32(
            rng.uniform(0.15, 1) / 255
        )
    return glare.clip(0, 1)
