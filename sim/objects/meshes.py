"""Wavefront files of objects. PyBullet's memory stays flat only with shapes read from files.

A body's origin is its centre of mass, halfway up.
"""

from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

import cv2
import numpy as np
import shapely

from slotpush.core.library.surface import Patch, all_triangles
from slotpush.sim.objects.part import Part

TEXELS = 128  # across a picture on a body: more than a camera gives one object
UNPAINTED = 160  # grey


def collision_obj(part: Part) -> str:
    """One named object for each convex piece; PyBullet makes a hull of each."""
    lines, first = [], 1
    for number, hull in enumerate(part.hulls):
        lines.append(f"o piece{number}")
        lines += [
            "v {:.6f} {:.6f} {:.6f}".format(*point)
            for point in hull - (*part.centre_of_mass, part.height / 2)
        ]
        count = len(hull)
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


def surface_of(part: Part) -> tuple[Patch, ...]:
    """From the table under the centroid. A prism has a patch for each convex piece."""
    if part.surface:
        return part.surface
    patches = []
    for piece in part.pieces:
        prism = Part(part.name, piece, part.color, part.height)
        shift = (*(shapely.Polygon(piece).centroid.coords[0]), part.height / 2)
        fans = [face[[0, i, i + 1]] for face, _ in faces(prism) for i in range(1, len(face) - 1)]
        patches.append(Patch(np.array(fans) + shift).painted(part.color))
    return tuple(patches)


def write_visual(part: Part, path: Path) -> None:
    """Flat shaded. A solid's texture goes beside the file."""
    if part.surface:
        origin = np.array([*part.centre_of_mass, part.height / 2])
        return write_surface([patch.moved(np.eye(3), -origin) for patch in part.surface], path)
    lines, first = [], 1
    for number, (corners, normal) in enumerate(faces(part), 1):
        names = [f"{i}//{number}" for i in range(first, first + len(corners))]
        first += len(corners)
        lines += ["v {:.6f} {:.6f} {:.6f}".format(*c) for c in (corners - (*part.centre_of_mass, 0)).tolist()]
        lines.append("vn {:.4f} {:.4f} {:.4f}".format(*normal))
        lines += [f"f {names[0]} {b} {c}" for b, c in pairwise(names[1:])]
    path.write_text("\n".join(lines) + "\n")


def write_surface(patches: Sequence[Patch], path: Path) -> None:
    triangles, (texture, uv) = all_triangles(patches), _atlas(patches)
    normals = np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0])
    normals /= np.linalg.norm(normals, axis=1, keepdims=True) + 1e-30
    corners = np.arange(1, 3 * len(triangles) + 1)
    blocks = (
        ("v %.5f %.5f %.5f\n", triangles.reshape(-1, 3)),
        ("vt %.4f %.4f\n", uv.reshape(-1, 2)),
        ("vn %.3f %.3f %.3f\n", normals),
        ("f" + " %d/%d/%d" * 3 + "\n", np.stack([corners, corners, (corners + 2) // 3], 1).reshape(-1, 9)),
    )
    text = "".join(line * len(rows) % tuple(rows.ravel().tolist()) for line, rows in blocks)
    path.write_text(f"mtllib {path.stem}.mtl\nusemtl all\n{text}")
    path.with_suffix(".mtl").write_text(f"newmtl all\nKd 1 1 1\nmap_Kd {path.stem}.bmp\n")
    path.with_suffix(".bmp").write_bytes(cv2.imencode(".bmp", texture[..., ::-1])[1].tobytes())


def _atlas(patches: Sequence[Patch]) -> tuple[np.ndarray, np.ndarray]:
    """PyBullet gives a body one texture. It holds each patch's picture, or a texel for each of its faces."""
    tiles, places, top = [], [], 0
    for patch in patches:
        if patch.image is not None and patch.uv is not None:
            tile = cv2.resize(patch.image, (TEXELS, TEXELS), interpolation=cv2.INTER_AREA)
            uv = np.nan_to_num(patch.uv)
            uv = (uv - np.floor(uv.mean(1, keepdims=True))).clip(0.002, 0.998)
            spots = np.stack([uv[..., 0], 1 - uv[..., 1]], 2) * TEXELS
        else:
            colors = np.full(patch.triangles.shape, UNPAINTED) if patch.colors is None else patch.colors
            tile = np.resize(colors.mean(1).round(), (-(-len(colors) // TEXELS), TEXELS, 3)).astype(np.uint8)
            rows, columns = np.divmod(np.arange(len(colors)), TEXELS)
            spots = np.stack([columns, rows], 1)[:, None].repeat(3, 1) + 0.5
        tiles.append(tile)
        places.append(spots + np.array([0, top]))
        top += len(tile)
    return np.vstack(tiles), np.concatenate(places) / (TEXELS, -top) + (0, 1)
