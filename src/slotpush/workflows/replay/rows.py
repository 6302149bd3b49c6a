"""A push log, held against its library, with each row in its object's own frame."""

import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import shapely

from slotpush.core.errors import require
from slotpush.core.formats.push_log import read_push_log
from slotpush.core.geometry import pose_errors, rotate, wrap_angle
from slotpush.core.setup import RADIUS_RANGE
from slotpush.sim.objects.library import load_library
from slotpush.sim.objects.part import Part

# How far a tracker and a library's outline may disagree: this, or this share of the object's radius.
SLACK = 0.004  # m
SLACK_SHARE = 0.08
MOST_IMPOSSIBLE = 0.25  # of the rows; with more, the fault is not noise
MIRROR = np.array([1, -1, -1])  # what a mirror does to x, y and a turn


@dataclass(frozen=True, eq=False)
class Rows:
    """Before each push its object lies at the origin with a yaw of 0, so the log's frame does not matter."""

    parts: tuple[Part, ...]
    pushes: np.ndarray  # (N, 4)
    motions: np.ndarray  # (N, 3): the pose after the push
    pusher_radius: float

    def __len__(self) -> int:
        return len(self.parts)

    def take(self, rows: np.ndarray) -> "Rows":
        parts = tuple(self.parts[row] for row in rows)
        return Rows(parts, self.pushes[rows], self.motions[rows], self.pusher_radius)

    def mirrored(self) -> "Rows":
        """The log as a mirror shows it. Its objects keep their outlines alone."""
        images = {
            part: Part(
                part.name,
                part.outline * MIRROR[:2],
                part.color,
                holes=tuple(ring * MIRROR[:2] for ring in part.holes),
            )
            for part in set(self.parts)
        }
        parts = tuple(images[part] for part in self.parts)
        return Rows(parts, self.pushes * np.tile(MIRROR[:2], 2), self.motions * MIRROR, self.pusher_radius)

    def by_part(self) -> dict[Part, np.ndarray]:
        """The rows of each object."""
        return {part: np.flatnonzero([p is part for p in self.parts]) for part in dict.fromkeys(self.parts)}

    def errors(self, predicted: np.ndarray) -> dict[str, float]:
        return mean_errors(predicted, self.motions, np.array([part.symmetry for part in self.parts]))


def mean_errors(predicted: np.ndarray, real: np.ndarray, symmetry: np.ndarray) -> dict[str, float]:
    """Between motions (N, 3). Angles count up to each object's symmetry."""
    distance, angle = pose_errors(predicted, real, symmetry)
    return {
        "position_error_mm": round(1000 * float(distance.mean()), 3),
        "angle_error_deg": round(float(np.degrees(angle.mean())), 3),
    }


def load_rows(path: Path, library: Path | None, pusher_radius: float) -> Rows:
    low, high = RADIUS_RANGE
    require(
        low <= pusher_radius <= high,
        f"--pusher-radius is {pusher_radius:g}, outside {low} to {high}. Give it in metres.",
    )
    known = {part.name: part for part in load_library(library)}
    log = read_push_log(path, known)
    parts = tuple(known[name] for name in log.objects)
    centres, yaws = log.poses[:, :2], log.poses[:, 2]
    ends = rotate(log.pushes.reshape(-1, 2, 2) - centres[:, None], -yaws[:, None])
    moved = rotate(log.next_poses[:, :2] - centres, -yaws)
    motions = np.column_stack([moved, wrap_angle(log.next_poses[:, 2] - yaws)])

    way_out = _way_out(parts, ends[:, 0], pusher_radius)
    slack = np.maximum(SLACK, [SLACK_SHARE * part.radius for part in parts])
    passes_by = shapely.distance([part.polygon for part in parts], shapely.linestrings(ends)) - pusher_radius
    gyration = np.sqrt([part.inertia[2] / part.mass for part in parts])
    swept = gyration * np.abs(wrap_angle(motions[:, 2], [part.symmetry for part in parts]))
    faults = {
        "the pusher starts well inside the object": np.linalg.norm(way_out, axis=1),
        "the object moves untouched": np.minimum(passes_by, np.linalg.norm(moved, axis=1)),
        "the object turns too far for so short a stroke": swept
        - np.linalg.norm(np.diff(ends, axis=1)[:, 0], axis=1),
    }
    _report_impossible({fault: excess > slack for fault, excess in faults.items()}, log.where)
    return Rows(parts, (ends + way_out[:, None]).reshape(-1, 4), motions, pusher_radius)


def _way_out(parts: tuple[Part, ...], starts: np.ndarray, radius: float) -> np.ndarray:
    """The least shift (N, 2) after which the pusher at most touches its object.

    No pusher starts inside a solid, so an overlap is an error of measurement, which the whole stroke shares.
    """
    grown = {part: part.polygon.buffer(radius) for part in set(parts)}
    points, reach = shapely.points(starts), np.array([grown[part] for part in parts])
    nearest = shapely.get_coordinates(shapely.shortest_line(points, shapely.boundary(reach)))[1::2]
    return (nearest - starts) * shapely.contains(reach, points)[:, None]


def _report_impossible(faults: dict[str, np.ndarray], where: tuple[str, ...]) -> None:
    impossible = np.flatnonzero(np.any(list(faults.values()), axis=0))
    if not len(impossible):
        return
    first = impossible[0]
    fault = next(fault for fault, rows in faults.items() if rows[first])
    message = (
        f"{where[first]}: {fault}. The outline does not fit {len(impossible)} of the {len(where)} pushes."
    )
    require(
        len(impossible) <= MOST_IMPOSSIBLE * len(where),
        f"{message} Check the object's size in the library and --pusher-radius; that x and y are its "
        "centroid; that yaw turns the library's own axes anticlockwise, in radians and not degrees; and that "
        "poses and pushes share one frame.",
    )
    warnings.warn(f"{message} They are kept; remove them if the tracker failed.", stacklevel=3)
