"""Labelled pictures for the encoder, drawn straight onto a level canvas, as a rectified frame shows them.

PyBullet gives each pixel's colour, body and depth. Its lighting is one lamp with slow shadows, so the
light is worked out here.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import pybullet

from slotpush.core.camera.canvas import Canvas
from slotpush.core.camera.images import Image
from slotpush.core.geometry import rotate
from slotpush.core.library.surface import Patch, all_triangles
from slotpush.sim.objects.meshes import write_surface
from slotpush.sim.physics import Client
from slotpush.sim.rendering.table_tops import clouds

AWAY = 9.0  # m along x, where a body is put that is not in the scene
BARE_LAMP_SHARE = 0.4  # of the scenes have dark, sharp shadows, as under a spotlight or the sun


class Layers(NamedTuple):
    colors: Image  # unlit
    bodies: np.ndarray  # i + 1 on body i
    heights: np.ndarray  # metres above the table


class Studio:
    """Bodies that are only looked at. It holds one connection, and PyBullet frees textures only with that."""

    def __init__(self, surfaces: Sequence[Sequence[Patch]], scratch: Path) -> None:
        self._bullet = bullet = Client(gui=False)
        bullet.setPhysicsEngineParameter(enableFileCaching=0)
        self._corners = [[patch.triangles.reshape(-1, 3)[::2] for patch in patches] for patches in surfaces]
        for number, patches in enumerate(surfaces):
            write_surface(patches, path := scratch / f"{number}.obj")
            shape = bullet.createVisualShape(pybullet.GEOM_MESH, fileName=str(path), rgbaColor=(1, 1, 1, 1))
            bullet.createMultiBody(0, -1, shape)
        self.heights = [float(all_triangles(patches)[..., 2].max()) for patches in surfaces]

    def place(self, poses: np.ndarray) -> None:
        self.poses = poses
        for body, (x, y, yaw) in enumerate(poses):
            self._bullet.resetBasePositionAndOrientation(
                body, (x, y, 0), (0, 0, np.sin(yaw / 2), np.cos(yaw / 2))
            )

    def render(self, canvas: Canvas) -> Layers:
        assert canvas.eye is not None
        eye, (rows, columns), (_, up, back) = np.array(canvas.eye), canvas.shape, canvas.axes
        near, far = 0.2 * eye[2], 8 * eye[2]
        # The renderer samples a pixel at its lower left corner.
        low, high = canvas.rays(np.array([[0, rows - 1], [columns, -1]])) @ canvas.axes.T
        window = np.array([low[0], high[0], low[1], high[1]]) * near
        _, _, rgba, depth, bodies = self._bullet.getCameraImage(
            columns,
            rows,
            pybullet.computeViewMatrix(eye, eye - back, up),
            pybullet.computeProjectionMatrix(*window, near, far),
            renderer=pybullet.ER_TINY_RENDERER,
            lightAmbientCoeff=1.0,
            lightDiffuseCoeff=0.0,
            lightSpecularCoeff=0.0,
        )
        bodies = (np.reshape(bodies, canvas.shape) + 1).astype(np.uint8)
        heights, shown = np.zeros(canvas.shape, np.float32), bodies > 0
        away = far * near / (far - (far - near) * np.reshape(depth, canvas.shape)[shown].astype(float))
        heights[shown] = eye[2] + away * canvas.rays(canvas.pixels[shown])[:, 2]
        return Layers(np.asarray(rgba, np.uint8).reshape(rows, columns, 4)[..., :3], bodies, heights)

    def silhouettes(self, canvas: Canvas, towards: np.ndarray) -> np.ndarray:
        """The table, with i + 1 where body i is the first between it and a lamp in this direction."""
        shadows = np.zeros(canvas.shape, np.uint8)
        order = (self.poses[:, :2] @ towards[:2] + (np.array(self.heights) > 0.22)).argsort()
        for body in order[self.poses[order, 0] < AWAY]:
            for corners in self._corners[body]:
                spots = rotate(corners[:, :2], self.poses[body, 2]) + self.poses[body, :2]
                pixels = canvas.to_pixels(spots - corners[:, 2:] * towards[:2] / towards[2])
                cv2.fillConvexPoly(shadows, cv2.convexHull(pixels.round().astype(np.int32)), (int(body) + 1,))
        return shadows

    def close(self) -> None:
        self._bullet.disconnect()


@dataclass(frozen=True)
class Lighting:
    """Lamps share `direct` of the light on a level face, and the sky gives the rest."""

    lamps: np.ndarray  # (L, 3) unit vectors towards them
    direct: np.ndarray  # (L,)
    softness: np.ndarray  # (L,) metres across a shadow's edge
    walls: float = 1.0  # the share of the sky that a wall gets
    contact: float = 0.0  # how much darker the table is beside an object, and the seam between two
    mirror: float = 0.0  # how much of an object a glossy table reflects

    @classmethod
    def random(cls, rng: np.random.Generator) -> "Lighting":
        count = rng.choice([1, 1, 2])
        up, around = np.radians(rng.uniform(30, 88, count)), rng.uniform(-np.pi, np.pi, count)
        bare = rng.random() < BARE_LAMP_SHARE
        return cls(
            np.stack([np.cos(up) * np.cos(around), np.cos(up) * np.sin(around), np.sin(up)], 1),
            rng.dirichlet(np.full(count, 0.3 if bare else 1)) * rng.uniform(0.35 if bare else 0.1, 0.7),
            rng.choice([0.003] if bare else [0.003, 0.015, 0.04], count) * rng.random(count),
            rng.uniform(0.55, 1.1),
            rng.uniform(0, 0.6) * (rng.random() < 0.65),
            rng.uniform(0.05, 0.35) * (rng.random() < 0.15),
        )


def shade(
    studio: Studio, canvas: Canvas, layers: Layers, table: np.ndarray, light: Lighting, finish: np.ndarray
) -> np.ndarray:
    """The lit picture, as floats. `finish` has each body's gloss and translucency, (bodies, 2)."""
    rows, columns = layers.bodies.nonzero()
    bodies, (points, normals) = layers.bodies[rows, columns], _geometry(canvas, layers.heights, rows, columns)
    gloss, clear = finish[bodies - 1].T.astype(np.float32)
    view = np.array(canvas.eye, np.float32) - points
    view /= np.linalg.norm(view, axis=1, keepdims=True)
    sky = 1 - light.direct.sum()
    lit = sky * (light.walls + (1 - light.walls) * normals[:, 2])
    on_table, shine = np.ones(canvas.shape, np.float32), np.zeros(len(rows), np.float32)
    for lamp, share, softness in zip(light.lamps, light.direct, light.softness, strict=True):
        shadows, width = studio.silhouettes(canvas, lamp), 2 * round(softness / canvas.pitch / 2) + 1
        on_table -= np.float32(share) * cv2.blur((shadows > 0).astype(np.float32), (width, width))
        spots = canvas.to_pixels(points[:, :2] - points[:, 2:] * lamp[:2] / lamp[2]).round().astype(int)
        casters = shadows[spots[:, 1].clip(0, len(shadows) - 1), spots[:, 0].clip(0, shadows.shape[1] - 1)]
        sunny = (casters == bodies) | (np.array([0, *studio.heights])[casters] < points[:, 2] + 0.005)
        lit += share * (normals @ lamp).clip(0) / max(lamp[2], 0.7) * (sunny | (softness > 0.015))
        halfway = (view + lamp) / np.linalg.norm(view + lamp, axis=1, keepdims=True)
        shine += (normals * halfway).sum(1).clip(0) ** 30
    if light.contact:
        low = ((layers.bodies > 0) & (layers.heights < 0.06)).astype(np.float32)
        on_table *= 1 - light.contact * cv2.GaussianBlur(low, (0, 0), 0.004 / canvas.pitch)
        lit *= 1 - light.contact * (
            cv2.dilate(layers.bodies, np.ones((2, 2), np.uint8))[rows, columns] != bodies
        )
    picture = table * on_table[..., None]
    colors = layers.colors[rows, columns] * lit[:, None] + (255 * gloss * shine)[:, None]
    if light.mirror:
        pixels = canvas.to_pixels(points[:, :2], -points[:, 2]).round().astype(int).clip(0, len(picture) - 1)
        under = pixels[:, 1], pixels[:, 0]
        picture[under] += (light.mirror * np.exp(-points[:, 2:] / 0.06)) * (colors - picture[under])
    clear = clear * np.abs((normals * view).sum(1))  # glass shows most at its edges
    picture[rows, columns] = colors + clear[:, None] * (picture[rows, columns] - colors)
    return picture


def _geometry(
    canvas: Canvas, heights: np.ndarray, rows: np.ndarray, columns: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """These pixels' points and normals, (N, 3). Of two neighbours, the one on the same face is used."""
    padded, pixels = np.pad(heights, 2, mode="edge"), np.stack([columns, rows], 1)
    here = heights[rows, columns]
    points, tangents = np.column_stack([canvas.to_points(pixels, here), here]), []
    for step in np.array([(1, 0), (0, -1)]):
        z = {i: padded[rows + 2 + i * step[1], columns + 2 + i * step[0]] for i in (-2, -1, 1, 2)}
        ahead = np.abs(z[2] - 2 * z[1] + here) < np.abs(z[-2] - 2 * z[-1] + here)
        rise = np.where(ahead, z[1] - here, here - z[-1])
        tangents.append(np.column_stack([canvas.to_points(pixels + step, here + rise), here + rise]) - points)
    normals = np.cross(*tangents) + 1e-15
    return points.astype(np.float32), (normals / np.linalg.norm(normals, axis=1, keepdims=True)).astype(
        np.float32
    )


def uneven_light(side: int, rng: np.random.Generator) -> np.ndarray:
    """A gain for each pixel and channel: exposure, tint, a slope of light, and sometimes a broad shadow."""
    size = 32
    gain = np.exp(rng.uniform(0, 0.2) * clouds(rng, 3, 3, size))[..., None]
    if rng.random() < 0.25:
        edge = np.tanh((clouds(rng, 3, 3, size) - 0.4) * rng.uniform(2, 15))
        gain *= 1 - rng.uniform(0.1, 0.4) * (edge[..., None] + 1) / 2
    gain = gain * np.exp(rng.uniform(0, 0.07) * rng.normal(size=3)) * rng.uniform(0.7, 1.2)
    return cv2.resize(gain.astype(np.float32), (side, side))
