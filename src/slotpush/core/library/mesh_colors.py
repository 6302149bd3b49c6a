"""A trimesh mesh -> triangles in the colours that a viewer shows."""

from dataclasses import replace
from typing import Any

import numpy as np

from slotpush.core.library.surface import Patch

_NO_MATERIAL = (102, 102, 102, 255)  # trimesh's DEFAULT_COLOR


def plain_patch(mesh: Any) -> Patch:
    """For OBJ, PLY and STL, whose colours are stored as they are shown."""
    visual, faces = mesh.visual, np.asarray(mesh.faces)
    patch = Patch(np.asarray(mesh.vertices)[faces])
    if visual.kind == "vertex":
        return replace(patch, colors=np.asarray(visual.vertex_colors)[faces, :3])
    if visual.kind == "face":
        return replace(patch, colors=np.asarray(visual.face_colors)[:, None, :3].repeat(3, axis=1))
    if visual.kind != "texture":
        return patch
    material = visual.material
    patch = replace(patch, uv=None if visual.uv is None else np.asarray(visual.uv)[faces])
    if np.array_equal(material.diffuse, _NO_MATERIAL):
        # trimesh stands this grey, and a tiny image of it, in for a material that it did not find.
        image, color = material.image if material.image and material.image.size != (2, 2) else None, None
    else:
        image, color = material.image, material.diffuse
    if image is not None and patch.uv is not None:
        return replace(patch, image=np.asarray(image.convert("RGB")))
    return patch if color is None else patch.painted(color)


def gltf_patch(mesh: Any) -> Patch:
    """glTF multiplies a material's factor, the vertices' colours and the texture, all in linear light."""
    visual, faces = mesh.visual, np.asarray(mesh.faces)
    patch, image = Patch(np.asarray(mesh.vertices)[faces]), None
    colors, factor = visual.vertex_colors if visual.kind == "vertex" else None, None
    if visual.kind == "texture":
        colors = visual.vertex_attributes.get("color")
        factor, image = (getattr(visual.material, f"baseColor{part}", None) for part in ("Factor", "Texture"))
        patch = replace(patch, uv=None if visual.uv is None else np.asarray(visual.uv)[faces])
    tint = np.ones(3) if factor is None else _shares(factor)
    tint = tint if colors is None else tint * _shares(colors)[faces]
    if image is not None and patch.uv is not None:
        levels = np.arange(256)[:, None] / 255
        linear = np.where(levels <= 0.04045, levels / 12.92, ((levels + 0.055) / 1.055) ** 2.4)
        tinted = _srgb(linear * tint.reshape(-1, 3).mean(axis=0))
        return replace(patch, image=np.asarray(image.convert("RGB").point(tinted.T.ravel().tolist())))
    if factor is None and colors is None:
        return patch
    return replace(patch, colors=np.broadcast_to(_srgb(tint), patch.triangles.shape))


def _shares(colors: Any) -> np.ndarray:
    """Red, green and blue from 0 to 1, whether they are stored as floats, bytes or 16 bits."""
    colors = np.asarray(colors)[..., :3]
    return colors / np.iinfo(colors.dtype).max if colors.dtype.kind == "u" else colors.clip(0, 1)


def _srgb(linear: np.ndarray) -> np.ndarray:
    shown = np.where(linear <= 0.0031308, 12.92 * linear, 1.055 * linear ** (1 / 2.4) - 0.055)
    return np.round(255 * shown).astype(np.uint8)
