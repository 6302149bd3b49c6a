"""One pushable object: an outline, extruded, or a solid that stands within that."""

from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np
import shapely

from slotpush.core.geometry import rotate
from slotpush.core.library.surface import Patch, all_triangles

Color = tuple[int, int, int]

MAX_SYMMETRY = 12  # a shape that repeats more often than this counts as round
SYMMETRY_OVERLAP = 0.97  # intersection over union at which a turned outline counts as the same
# A shape drawn by hand, such as a toy block's star, may repeat only to within less than a pixel.
ROUGH_OVERLAP = 0.95
ROUGH_DISTANCE = 0.0015  # m
TRACING_ERROR = 0.0003  # m by which a mesh may lie outside its outline
FOOT = 0.002  # m high
_SPIKE = np.array([(0, 0, 0), (1, 0, 2), (-0.5, 0.9, 2), (-0.5, -0.9, 2)])
# A hull keeps the farthest point in each of these directions. Many point almost straight down, to
# find its feet.
_DIRECTIONS = np.array(
    [
        (np.cos(a), np.sin(a), z)
        for z in (-60, -8, -2, -0.6, -0.02, 0.02, 0.6, 2, 20)
        for a in np.arange(24) * np.pi / 12 + z + 0.1
    ]
)


@dataclass(frozen=True, eq=False)
class Part:
    """`outline` is (P, 2), in metres. It is moved so that its centroid is the origin; its axes give yaw 0."""

    name: str
    outline: np.ndarray
    color: Color
    height: float = 0.03
    mass: float = 0.1
    friction: float = 0.5
    holes: tuple[np.ndarray, ...] = ()  # rings in the outline's coordinates
    centre_of_mass: tuple[float, float] = (0.0, 0.0)  # from the centroid
    surface: tuple[Patch, ...] = ()  # a solid's, from the table under the centroid; none for a plain prism
    ballast: float = 0.0  # the share of the mass that lies in one point
    feet: tuple[np.ndarray, ...] = ()  # points from the centroid, if it stands on those alone

    def __post_init__(self) -> None:
        polygon = shapely.orient_polygons(shapely.Polygon(self.outline, self.holes))
        rings = (polygon.exterior, *polygon.interiors)
        outline, *holes = (np.array(ring.coords[:-1]) - polygon.centroid.coords[0] for ring in rings)
        object.__setattr__(self, "outline", outline)
        object.__setattr__(self, "holes", tuple(holes))

    @cached_property
    def edges(self) -> tuple[np.ndarray, np.ndarray]:
        """Starts and ends (E, 2), around the outline and its holes, with the solid on the left."""
        rings = (self.outline, *self.holes)
        return np.vstack(rings), np.vstack([np.roll(ring, -1, axis=0) for ring in rings])

    @cached_property
    def polygon(self) -> shapely.Polygon:
        return shapely.Polygon(self.outline, self.holes)

    @cached_property
    def radius(self) -> float:
        """Of the bounding circle about the centroid."""
        return float(np.linalg.norm(self.outline, axis=1).max())

    @cached_property
    def symmetry(self) -> int:
        """The order of rotational symmetry; 0 for round."""

        def repeats(angle: float, roughly: bool = False) -> bool:
            turned = shapely.transform(self.polygon, lambda points: rotate(points, angle))
            shared = self.polygon.intersection(turned).area
            overlap = shared / (2 * self.polygon.area - shared)
            if roughly:
                return overlap > ROUGH_OVERLAP and self.polygon.hausdorff_distance(turned) < ROUGH_DISTANCE
            return overlap > SYMMETRY_OVERLAP

        if all(repeats(angle) for angle in (0.26, 0.5, 1.0, 1.6)):
            return 0
        for roughly, order in product((False, True), range(MAX_SYMMETRY, 1, -1)):
            if all(repeats(2 * np.pi * k / order, roughly) for k in range(1, order // 2 + 1)):
                return order
        return 1

    @cached_property
    def inertia(self) -> tuple[float, float, float]:
        """About its own x, y and z. All but the ballast is of one density."""
        a, b = self.edges
        cross = a[:, 0] * b[:, 1] - a[:, 1] * b[:, 0]
        xx, yy = self.mass * (cross @ (a * a + a * b + b * b)) / (6 * cross.sum())
        upright = self.mass * self.height**2 / 12
        offset = self.mass * np.square(self.centre_of_mass) / self.ballast if self.ballast else (0, 0)
        xx, yy, upright = (1 - self.ballast) * np.array([xx + offset[0], yy + offset[1], upright])
        return yy + upright, xx + upright, xx + yy

    @cached_property
    def pieces(self) -> list[np.ndarray]:
        """Convex polygons that make up the outline, because PyBullet collides a mesh as its hull."""
        if _convex(self.polygon):
            return [self.outline]
        pieces = list(shapely.constrained_delaunay_triangles(self.polygon).geoms)
        merged = []
        while pieces:
            piece = pieces.pop()
            while other := next((p for p in pieces if _joins(piece, p)), None):
                pieces.remove(other)
                piece = piece.union(other)
            merged.append(np.array(shapely.orient_polygons(piece.convex_hull).exterior.coords[:-1]))
        return merged

    @cached_property
    def hulls(self) -> list[np.ndarray]:
        """For each piece, points (P, 3) whose convex hull is the object's part above it."""
        prisms = [
            np.vstack([np.insert(piece, 2, z, axis=1) for z in (FOOT * bool(self.feet), self.height)])
            for piece in self.pieces
        ]
        if not self.surface:
            return prisms + [np.append(foot, 0) + FOOT * _SPIKE for foot in self.feet]
        triangles, hulls = all_triangles(self.surface), []
        edges = np.stack([triangles, np.roll(triangles, 1, axis=1)], 2).reshape(-1, 2, 3)
        for piece, prism in zip(self.pieces, prisms, strict=True):
            points = _above(piece, edges)
            solid = len(points) > 3 and np.ptp(points[:, 2]) > 0.001
            hulls.append(points[np.unique((points @ _DIRECTIONS.T).argmax(0))] if solid else prism)
        return hulls

    def is_twin(self, other: "Part") -> bool:
        """Whether a camera could not tell the two apart, so that either may take the other's goal."""
        ours, theirs = self.edges[0], other.edges[0]
        return (
            self.color == other.color and ours.shape == theirs.shape and np.allclose(ours, theirs, atol=1e-5)
        )


def _above(piece: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """The ends of these edges (E, 2, 3), once they are cut to what lies above a convex polygon."""
    for start, end in zip(piece, np.roll(piece, -1, axis=0), strict=True):
        inward = rotate((end - start) / np.linalg.norm(end - start), np.pi / 2)
        depths = (edges[..., :2] - start) @ inward + TRACING_ERROR
        edges, depths = edges[depths.max(1) > 0], depths[depths.max(1) > 0]
        shares = np.minimum(depths, 0) / (depths - depths[:, ::-1] + 1e-12)
        edges = edges + shares[..., None] * (edges[:, ::-1] - edges)
    return edges.reshape(-1, 3)


def _convex(polygon: shapely.Geometry) -> bool:
    return polygon.geom_type == "Polygon" and polygon.convex_hull.area <= polygon.area * 1.002


def _joins(a: shapely.Polygon, b: shapely.Polygon) -> bool:
    return a.intersects(b) and _convex(a.union(b))
