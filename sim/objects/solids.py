"""Objects that are more than an extruded outline: boxes, cans, bottles, cups, fruit and wedges."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import shapely
from scipy.spatial.transform import Rotation

from slotpush.core.camera.images import Image
from slotpush.core.geometry import place, rotate
from slotpush.core.library.surface import Patch
from slotpush.sim.objects.meshes import faces
from slotpush.sim.objects.part import Part
from slotpush.sim.objects.prints import any_color, draw_print
from slotpush.sim.objects.shapes import generate_part, generate_waisted

DENSITY = 450  # kg for a cubic metre of the footprint times the height
Profile = Sequence[tuple[float, float]]
STRAIGHT: Profile = ((1, 0), (1, 1))


def oval(length: float, width: float, power: float = 2, corners: int = 24) -> np.ndarray:
    """A superellipse, anticlockwise: an ellipse at `power` 2, and nearer a rectangle as that grows."""
    angles = np.arange(corners) * 2 * np.pi / corners
    circle = np.stack([np.cos(angles), np.sin(angles)], 1)
    return np.sign(circle) * np.abs(circle) ** (2 / power) * (length, width) / 2


def rectangle(length: float, width: float) -> np.ndarray:
    return np.array([(1, -1), (1, 1), (-1, 1), (-1, -1)]) * (length, width) / 2


def ball(power: float = 2, flat: float = 0.3) -> Profile:
    """A rounded profile, which stands on a base `flat` times as wide as its middle."""
    angles = np.linspace(-np.arccos(flat ** (power / 2)), 1.35, 7)
    heights = np.sign(angles) * np.abs(np.sin(angles)) ** (2 / power)
    return list(zip(np.cos(angles) ** (2 / power), (heights - heights[0]) / np.ptp(heights), strict=True))


@dataclass(frozen=True, eq=False)
class Loft:
    """A ring, swept along a profile of widths and heights from 0 to 1, which may turn down into a hollow."""

    ring: np.ndarray
    height: float
    profile: Profile = STRAIGHT
    slope: float = 0.0  # the share of the height that one end lacks
    bend: float = 0.0  # radians, from end to end
    ridge: bool = False  # the profile narrows the width alone, as on a roof or a lying bottle
    skew: float = 0.0  # from -1 to 1: the side towards which it narrows

    def grid(self) -> np.ndarray:
        """(levels, corners, 3). The last level closes the top."""
        widths, heights = np.array([*self.profile, (0, self.profile[-1][1])], float).T[..., None]
        length = np.ptp(self.ring[:, 0])
        x = self.ring[:, 0] * (np.ones_like(widths) if self.ridge else widths)
        y, z = self.ring[:, 1] * widths, heights * self.height * (1 - self.slope * (0.5 + x / length))
        y = y + self.skew * (1 - widths) * np.ptp(self.ring[:, 1]) / 2
        if self.bend:
            radius, angle = length / self.bend, x * self.bend / length
            x, y = (radius - y) * np.sin(angle), radius - (radius - y) * np.cos(angle)
        return np.stack([x, y, z], 2)

    def triangles(self) -> tuple[np.ndarray, np.ndarray]:
        """(T, 3, 3), anticlockwise from outside, and how far round the ring each corner is, (T, 3)."""
        ring = np.vstack([self.ring, self.ring[:1]])
        around = np.r_[0, np.linalg.norm(np.diff(ring, axis=0), axis=1).cumsum()]
        grid = np.concatenate([self.grid(), self.grid()[:, :1]], 1)
        grid = np.dstack([grid, np.broadcast_to(around / around[-1], grid.shape[:2])])
        a, b, c, d = grid[:-1, :-1], grid[:-1, 1:], grid[1:, 1:], grid[1:, :-1]
        corners = np.stack([np.stack([a, b, c], 2), np.stack([a, c, d], 2)]).reshape(-1, 3, 4)
        kept = np.linalg.norm(_normals(corners[..., :3]), axis=1) > 1e-10
        return corners[kept, :, :3], corners[kept, :, 3]

    def part(self, name: str, texture: Image) -> Part:
        grid = self.grid()
        hull = shapely.MultiPoint(grid[..., :2].reshape(-1, 2)).convex_hull
        widest = int(np.argmax([width for width, _ in self.profile]))
        footprint = shapely.Polygon(grid[widest, :, :2]) if self.bend else hull
        triangles, around = self.triangles()
        height = float(grid[..., 2].max())
        bare = Part(
            name, np.array(footprint.exterior.coords), (0, 0, 0), height, DENSITY * footprint.area * height
        )
        return _wrapped(bare, triangles - (*footprint.centroid.coords[0], 0), around, texture)


def printed(part: Part, texture: Image) -> Part:
    """A prism, with this texture on its top and walls."""
    fans = [face[[0, i, i + 1]] for face, _ in faces(part) for i in range(1, len(face) - 1)]
    triangles = np.array(fans) + np.array([0, 0, part.height / 2])
    return _wrapped(
        part, triangles, np.abs(np.arctan2(triangles[..., 1], triangles[..., 0])) / np.pi, texture
    )


def _normals(triangles: np.ndarray) -> np.ndarray:
    return np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0])


def _wrapped(part: Part, triangles: np.ndarray, around: np.ndarray, texture: Image) -> Part:
    normals = _normals(triangles)
    level = normals[:, 2] > 0.75 * np.linalg.norm(normals, axis=1)
    top = (triangles[..., :2] - part.outline.min(0)) / np.ptp(part.outline, axis=0)
    twice = 2 * around - (around.mean(1, keepdims=True) > 0.5)
    sides = np.stack([twice, triangles[..., 2] / part.height], 2)
    uv = np.where(level[:, None, None], top, sides).clip(0.02, 0.98) * (1, 0.5)
    uv[level] += (0, 0.5)
    red, green, blue = np.median(texture[: len(texture) // 2 : 4, ::4], (0, 1)).astype(int).tolist()
    return replace(part, color=(red, green, blue), surface=(Patch(triangles, uv=uv, image=texture),))


def _box(size: float, rng: np.random.Generator) -> Loft:
    aspect = min(rng.uniform(0.25, 1.15), 1)
    sides = size * np.array([1, aspect]) / np.hypot(1, aspect)
    ring = rectangle(*sides) if rng.random() < 0.8 else oval(sides[0], sides[1], rng.uniform(4, 9))
    profile = STRAIGHT if rng.random() < 0.8 else ((1, 0), (1, 0.9), (rng.uniform(0.85, 0.97), 1))
    return Loft(ring, rng.uniform(0.01, min(0.14, 4 * sides[1])), profile)


def _can(size: float, rng: np.random.Generator) -> Loft:
    rim, size = rng.uniform(0.78, 1), min(size, rng.uniform(0.05, 0.13))
    rimmed = ((rim, 0), (1, 0.06), (1, 0.9), (rim, 1), (rim - 0.07, 1), (rim - 0.1, 0.95))
    profile = (STRAIGHT, STRAIGHT, rimmed, ((rng.uniform(0.65, 1), 0), (1, 1)))[rng.integers(4)]
    return Loft(oval(size, size), rng.uniform(0.015, min(0.15, 2.6 * size)), profile)


def _bottle(size: float, rng: np.random.Generator) -> Loft:
    size, shoulder, neck = min(size, rng.uniform(0.05, 0.1)), rng.uniform(0.5, 0.8), rng.uniform(0.25, 0.7)
    ring = (
        oval(size, size)
        if rng.random() < 0.65
        else oval(size, size * rng.uniform(0.5, 0.8), rng.uniform(2, 4))
    )
    profile = ((1, 0), (1, shoulder), ((2 + neck) / 3, shoulder + 0.07), (neck, shoulder + 0.14), (neck, 1))
    return Loft(ring, rng.uniform(0.06, min(0.2, 3.2 * size + 0.01)), profile)


def _drink(size: float, rng: np.random.Generator) -> Loft:
    """A tall can or a slim bottle, which a low camera sees far more of than of its footprint."""
    size = min(size, rng.uniform(0.05, 0.075))
    return replace((_can, _can, _bottle)[rng.integers(3)](size, rng), height=size * rng.uniform(1.6, 3.1))


def _appliance(size: float, rng: np.random.Generator) -> Loft:
    """A pot, a kettle or a toaster: broad, with a waist or a shoulder and a lid."""
    ring = oval(size, size * min(rng.uniform(0.5, 1.4), 1), rng.uniform(2, 5), int(rng.choice([8, 24])))
    widths, levels = rng.uniform(0.65, 1, 4), (0, *np.sort(rng.uniform(0.1, 0.8, 2)), 0.85)
    profile = (*zip(widths / widths.max(), levels, strict=True), (rng.uniform(0.1, 0.5), 0.92), (0.1, 1))
    return Loft(ring, min(size * rng.uniform(0.3, 1.6), 0.18), profile)


def _vessel(size: float, rng: np.random.Generator) -> Loft:
    """A cup, a bowl or a tray."""
    foot, wall, floor = rng.uniform(0.5, 1), rng.uniform(0.72, 0.95), rng.uniform(0.1, 0.7)
    ring = (
        oval(size, size)
        if rng.random() < 0.55
        else oval(size, size * rng.uniform(0.35, 0.9), rng.uniform(3, 8))
    )
    profile = ((foot, 0), ((1 + foot) / 2, 0.3), (1, 1), (wall, 1), (wall * foot, floor))
    return Loft(ring, rng.uniform(0.015, min(0.11, 1.4 * size)), profile)


def _fruit(size: float, rng: np.random.Generator) -> Loft:
    size = min(size, rng.uniform(0.04, 0.12))
    width = size * min(rng.uniform(0.55, 1.4), 1)
    return Loft(oval(size, width), width * rng.uniform(0.5, 1.05), ball(rng.uniform(2, 3)))


def _lying(size: float, rng: np.random.Generator) -> Loft:
    """A tube, a handle or a curved vegetable."""
    size = min(1.4 * size, 0.22)
    width = max(size * rng.uniform(0.12, 0.45), 0.014)
    ring, bend = oval(size, width, rng.uniform(2, 5)), rng.uniform(0.3, 1.8) * (rng.random() < 0.5)
    return Loft(ring, width * rng.uniform(0.6, 1.05), ball(), bend=bend, ridge=True)


def _sloping(size: float, rng: np.random.Generator) -> Loft:
    """A wedge, a roof or a frustum."""
    loft, kind = _box(size, rng), rng.integers(3)
    loft = replace(loft, height=min(loft.height, 0.8 * size), profile=STRAIGHT)
    if kind == 0:
        return replace(loft, slope=rng.uniform(0.3, 0.95))
    ring = loft.ring if rng.random() < 0.7 else oval(size, size, corners=int(rng.choice([3, 6, 24])))
    profile = ((1, 0), (1, rng.uniform(0.02, 0.6)), (rng.uniform(0.05, 0.75), 1))
    return replace(loft, ring=ring, profile=profile, ridge=kind == 1)


_FAMILIES: dict[Callable[[float, np.random.Generator], Loft], float] = {
    _box: 0.3,
    _can: 0.16,
    _bottle: 0.06,
    _drink: 0.1,
    _appliance: 0.05,
    _vessel: 0.09,
    _fruit: 0.08,
    _lying: 0.08,
    _sloping: 0.08,
}


def generate_chamfered(rng: np.random.Generator, size: float) -> Part:
    """A block of one colour with sloping faces, which from above look like walls or like other blocks."""
    width, length = size * rng.uniform(0.5, 1), size * rng.uniform(0.35, 1)
    corners = int(rng.choice([3, 5, 6, 8]))
    ring = rectangle(length, width) if rng.random() < 0.7 else oval(length, width, corners=corners)
    knee, top, height = rng.uniform(0.02, 0.6), rng.uniform(0.35, 0.85), size * rng.uniform(0.25, 0.7)
    skew = rng.choice([0, 0.99, 0.99]) * (len(ring) == 4)
    loft = Loft(ring, height, ((1, 0), (1, knee), (top, 1)), ridge=rng.random() < 0.7, skew=skew)
    return loft.part("generated", np.full((4, 2, 3), any_color(rng), np.uint8))


def _with_handle(body: Part, texture: Image, rng: np.random.Generator) -> Part:
    """As a pan, a jug or a hammer has: it starts inside the body, at any height."""
    width = max(body.radius * rng.uniform(0.25, 0.7), 0.011)
    heading = rng.uniform(-np.pi, np.pi) if rng.random() < 0.4 else np.pi / 2 * rng.integers(4)
    ray = shapely.LineString([(0, 0), rotate(np.array([1.0, 0.0]), heading)])
    inside = body.polygon.intersection(ray).length
    length = 0.7 * inside + min(body.radius * rng.uniform(0.5, 2), 0.11)
    ring, thick = (
        oval(length, width, rng.uniform(3, 8), 16),
        min(width * rng.uniform(0.6, 3), 0.8 * body.height),
    )
    handle = Loft(ring, thick, ball(3, 0.6), ridge=True).part(body.name, texture)
    x, y = rotate(np.array([0.3 * inside + length / 2, 0]), heading)
    footprint = body.polygon.union(shapely.Polygon(place(handle.outline, np.array([x, y, heading]))))
    if footprint.geom_type != "Polygon":  # a bent body's centre lies outside it
        return body
    turn, centre = Rotation.from_euler("z", heading).as_matrix(), np.append(footprint.centroid.coords[0], 0)
    lift = rng.uniform(0, 0.9 * body.height - thick)
    surface = (
        *(patch.moved(np.eye(3), -centre) for patch in body.surface),
        *(patch.moved(turn, (x, y, lift) - centre) for patch in handle.surface),
    )
    return replace(body, outline=np.array(footprint.exterior.coords), surface=surface)


def generate_solid(rng: np.random.Generator, size: float) -> Part:
    """A random everyday object for training, about `size` metres across."""
    texture, kind = draw_print(rng, busy=rng.choice([0, 0, 0.5, 1, 1, 1.6])), rng.random()
    if kind < 0.15:
        prism = generate_waisted(rng, max(size, 0.05)) if kind < 0.04 else generate_part(rng, max(size, 0.03))
        return printed(replace(prism, height=0.006 + 0.8 * size * rng.random() ** 2), texture)
    family = list(_FAMILIES)[rng.choice(len(_FAMILIES), p=list(_FAMILIES.values()))]
    if kind < 0.92:
        return family(size, rng).part("generated", texture)
    body = family(min(0.8 * size, 0.12), rng).part("generated", texture)
    return _with_handle(body, texture if rng.random() < 0.65 else draw_print(rng, busy=0), rng)
