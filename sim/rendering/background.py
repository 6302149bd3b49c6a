"""What a camera sees besides the objects: the table, what surrounds it, distractors and shadows.

PyBullet's software renderer is too slow for textures and shadow maps, so OpenCV draws these.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from slotpush.core.camera.calibration import Calibration
from slotpush.core.camera.images import Image
from slotpush.core.camera.rectification import pixel_map
from slotpush.core.geometry import rotate
from slotpush.core.workspace import Workspace
from slotpush.sim.objects.part import Color
from slotpush.sim.rendering.table_tops import TEXELS, surface

TEXEL_RANGE = (0.0012, 0.003)  # m
CUT_SHARE = 0.15  # of the table's sides end inside the workspace, as a mat's or a board's edge does
MAX_DISTRACTORS = 10
MAX_LEAN = 0.02  # m that a distractor's top may seem to reach into the workspace
_SUBPIXEL_BITS = 4


@dataclass(frozen=True)
class Lamp:
    direction: tuple[float, ...] = (0.0, 0.0, 1.0)  # a unit vector towards it
    direct: float = 0.4  # its share of the light on a level face; the rest is ambient
    wall_ambient: float = 1.0  # the share of ambient light that reaches a wall
    shadow: float = 0.0  # the share of light that a shadow loses
    softness: float = 0.0  # m: the width of a shadow's edge


def fill(canvas: np.ndarray, pixels: np.ndarray, color: Sequence[float]) -> None:
    if np.isfinite(pixels).all():
        corners = np.round(pixels * 2**_SUBPIXEL_BITS).astype(np.int32)
        cv2.fillPoly(canvas, [corners], list(color), cv2.LINE_AA, _SUBPIXEL_BITS)


def cast_shadows(
    frame: Image, prisms: Sequence[tuple[np.ndarray, float]], camera: Calibration, lamp: Lamp
) -> Image:
    """Darken the table behind prisms, each an outline in the table frame and a height."""
    if not lamp.shadow or not prisms:
        return frame
    light = np.full(frame.shape[:2], 255, np.uint8)
    dark = [255 * (1 - lamp.shadow)]
    for outline, height in prisms:
        reach = -np.array(lamp.direction[:2]) / lamp.direction[2] * height
        near, far = camera.to_pixels(np.stack([outline, outline + reach]))
        for polygon in (near, far, *_walls(near, far)):
            fill(light, polygon, dark)
    width = 2 * round(lamp.softness * camera.intrinsics.fx / np.linalg.norm(camera.camera_position) / 2) + 1
    soft = cv2.cvtColor(cv2.blur(cv2.blur(light, (width, width)), (3, 3)), cv2.COLOR_GRAY2RGB)
    return np.asarray(cv2.multiply(frame, soft, scale=1 / 255), np.uint8)


def random_backdrop(
    camera: Calibration, workspace: Workspace, lamp: Lamp, avoid: Sequence[Color], rng: np.random.Generator
) -> Image:
    """A raw frame of the empty table. Objects with the colours in `avoid` stand out on it."""

    def laid() -> Image:
        angle = rng.uniform(0, np.pi) if rng.random() < 0.5 else np.pi / 2 * rng.integers(2)
        texel = rng.uniform(*TEXEL_RANGE)

        def texels(pixels: np.ndarray) -> np.ndarray:
            return rotate(camera.to_points(pixels).clip(-5, 5), angle) / texel + TEXELS / 2

        where = pixel_map(texels, camera.intrinsics.shape)
        texture = cv2.remap(surface(rng, avoid), where, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)
        return np.asarray(texture, np.uint8)

    frame = laid()
    beyond = np.where(rng.random(4) < CUT_SHARE, rng.uniform(-0.08, 0.01, 4), rng.uniform(0.01, 0.3, 4))
    (x0, y0), (x1, y1) = -workspace.half - beyond[:2], workspace.half + beyond[2:]
    skew = rng.normal(0, 0.02)

    def outside(pixels: np.ndarray) -> np.ndarray:
        points = rotate(camera.to_points(pixels), skew) - ((x0 + x1) / 2, (y0 + y1) / 2)
        return np.abs(points) - ((x1 - x0) / 2, (y1 - y0) / 2)

    past = pixel_map(outside, camera.intrinsics.shape)
    cv2.copyTo(laid(), ((past[..., 0] > 0) | (past[..., 1] > 0)).view(np.uint8), frame)
    distractors = [_distractor(camera, workspace, rng) for _ in range(rng.integers(MAX_DISTRACTORS + 1))]
    frame = cast_shadows(frame, distractors, camera, lamp)
    eye = camera.camera_position[:2]
    for outline, height in sorted(distractors, key=lambda prism: -np.linalg.norm(prism[0].mean(0) - eye)):
        color = rng.uniform(0, 255, 3 if rng.random() < 0.7 else 1) * np.ones(3)
        foot, top = camera.to_pixels(outline), camera.to_pixels(outline, height)
        for wall in _walls(foot, top):
            fill(frame, wall, (color * (1 - lamp.direct) * lamp.wall_ambient).tolist())
        fill(frame, top, color.tolist())
    return frame


def _distractor(
    camera: Calibration, workspace: Workspace, rng: np.random.Generator
) -> tuple[np.ndarray, float]:
    """A box, a cup, a rod or a block that stands just outside the workspace."""
    sides = int(rng.choice([3, 4, 4, 4, 6, 16]))
    outline = rotate(np.array([1.0, 0.0]), (np.arange(sides) + 0.5) * 2 * np.pi / sides)
    outline = rotate(outline * rng.uniform((0.02, 0.006), (0.1, 0.06)), rng.uniform(0, np.pi))
    height = min(rng.uniform(0.002, 0.1), camera.camera_position[2] / 4)
    axis, sign = rng.integers(2), rng.choice([-1, 1])
    outline[:, 1 - axis] += rng.uniform(-1.2, 1.2) * workspace.half[1 - axis]
    lean = max(0, sign * camera.camera_position[axis] - workspace.half[axis]) / camera.camera_position[2]
    gap = max(rng.exponential(0.03), lean * height - MAX_LEAN)
    outline[:, axis] += sign * (workspace.half[axis] + gap - (sign * outline[:, axis]).min())
    return outline, height


def _walls(foot: np.ndarray, top: np.ndarray) -> np.ndarray:
    return np.stack([foot, np.roll(foot, 1, axis=0), np.roll(top, 1, axis=0), top], axis=1)
