"""Wavefront files of extruded outlines. PyBullet's memory stays flat only with shapes read from files.

A body's origin is its centre of mass, halfway up.
"""

from itertools import pairwise
from pathlib import Path

import numpy as np

from slotpush.core.camera.images import write_image
from slotpush.sim.objects.part import Part


def collision_obj(part: Part) -> str:
    """One named object for each convex piece; PyBullet makes a hull of each."""
    lines, first = [], 1
    for number, piece in enumerate(piece - part.centre_of_mass for piece in part.pieces):
        lines.append(f"o piece{number}")
        lines += [f"v {x:.6f} {y:.6f} {z * part.height:.6f}" for z in (-0.5, 0.5) for x, y in piece]
        count = 2 * len(piece)
        lines += [f"f {first} {first + i} {first + i + 1}" for i in range(1, count - 1)]
        first += count
    return "\n".join(lines) + "\n"


def faces(part: Part) -> list[tuple[np.ndarray, tuple[float, float, float]]]:
    """The top and the walls, about the centroid: convex polygons (P, 3), each with its normal."""
    top = part.height / 2
    found = [(np.insert(piece, 2, top, axis=1), (0.0, 0.0, 1.0)) for piece in part.pieces]
    for (x0, y0), (x1, y1) in zip(*part.edges, strict=True):
        length = np.hypot(x1 - x0, y1 - y0)
        wall = np.array([(x0, y0, -top), (x1, y1, -top), (x1, y1, top), (x0, y0, top)])
        found.append((wall, ((y1 - y0) / length, (x0 - x1) / length, 0.0)))
    return found


def write_visual(part: Part, path: Path) -> None:
    """Flat shaded. A part's picture goes beside the file, as its texture."""
    lines, first = [], 1
    if part.picture is not None:
        # The picture fills the upper half of the texture, and the walls' colour the lower.
        write_image(
            path.with_suffix(".png"), np.vstack([part.picture, np.full_like(part.picture, part.color)])
        )
        path.with_suffix(".mtl").write_text(f"newmtl top\nKd 1 1 1\nmap_Kd {path.stem}.png\n")
        lines += [f"mtllib {path.stem}.mtl", "usemtl top"]
    for number, (corners, normal) in enumerate(faces(part), 1):
        at = range(first, first + len(corners))
        first += len(corners)
        lines += ["v {:.6f} {:.6f} {:.6f}".format(*c) for c in (corners - (*part.centre_of_mass, 0)).tolist()]
        lines.append("vn {:.4f} {:.4f} {:.4f}".format(*normal))
        if part.picture is not None:
            shares = ((corners[:, :2] - part.outline.min(0)) / np.ptp(part.outline, axis=0)).clip(
                0.001, 0.999
            )
            lines += [f"vt {u:.4f} {(1 + v) / 2 if normal[2] else 0.25:.4f}" for u, v in shares]
        names = [f"{i}/{'' if part.picture is None else i}/{number}" for i in at]
        lines += [f"f {names[0]} {b} {c}" for b, c in pairwise(names[1:])]
    path.write_text("\n".join(lines) + "\n")
