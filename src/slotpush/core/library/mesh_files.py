"""Mesh and URDF files -> coloured triangles. Needs the [sim] extra."""

import io
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import unquote
from xml.etree import ElementTree

import numpy as np
import PIL.Image
import trimesh
import yourdfpy

from slotpush.core.errors import SlotpushError, require
from slotpush.core.formats.files import sha256
from slotpush.core.library.mesh_checks import checked, faces_declared, is_xacro, required_extensions
from slotpush.core.library.mesh_colors import gltf_patch, plain_patch
from slotpush.core.library.surface import Patch

MESH_SUFFIXES = (".obj", ".stl", ".ply", ".glb")  # of the visuals that a URDF is read from
_GLTF = (".glb", ".gltf")
MAX_TRIANGLES = 2_000_000
MAX_MESH_BYTES = 101_000_000  # just holds a binary STL of that many triangles
MAX_URDF_BYTES = 1_000_000
_TOO_FINE = "Export it more coarsely: half a millimetre is fine enough."


class MeshReader:
    """Reads one object, and records the hash of every file that it asks for; None for a missing one."""

    def __init__(self) -> None:
        self.files: dict[Path, str | None] = {}
        self.lost_textures: list[str] = []  # a clause on each
        self.unexpanded: Path | None = None  # a URDF that still holds xacro
        self.mass: float | None = None
        self.friction: float | None = None
        self._triangles = 0

    def read(self, path: Path) -> list[Patch]:
        require(path.suffix.lower() != ".xacro", xacro_problem(path))
        try:
            patches = list(self._urdf(path) if path.suffix.lower() == ".urdf" else self._mesh(path))
        except Exception as error:  # the parsers raise every kind
            require(not self.unexpanded, xacro_problem(path))
            if isinstance(error, SlotpushError | OSError):
                raise
            raise SlotpushError(
                f"{path} is damaged or of another format ({error}). Export it again."
            ) from error
        require(patches or not self.unexpanded, xacro_problem(path))
        require(patches, f"{path} holds no triangles. Export it again, as a surface mesh.")
        finite = all(np.isfinite(patch.triangles).all() for patch in patches)
        require(finite, f"{path} holds a coordinate that is NaN or infinite. Export it again.")
        return patches

    def record(self, path: Path, limit: int = MAX_MESH_BYTES) -> None:
        found = path.is_file()
        if found and path.stat().st_size > limit:
            raise SlotpushError(f"{path} is over the limit of {limit:,} bytes. {_TOO_FINE}")
        self.files[path] = sha256(path) if found else None

    def _open(self, path: Path, limit: int) -> io.BytesIO:
        require(path.is_file(), f"there is no mesh at {path}. Give its path from the library's folder.")
        self.record(path, limit)
        return io.BytesIO(checked(path.read_bytes(), path))

    def _mesh(self, path: Path) -> Iterator[Patch]:
        suffix = path.suffix.lower()
        require(
            suffix in (*MESH_SUFFIXES, ".gltf"),
            f"{path} is not OBJ, STL, PLY, glTF or URDF. Export it as one.",
        )
        file, beside = self._open(path, MAX_MESH_BYTES), _Beside(path, self)
        _check_count(self._triangles + faces_declared(file.getvalue(), suffix), path)
        if any("texture_basisu" in name for name in required_extensions(file.getvalue(), suffix)):
            self.lost_textures.append(
                f"{path} has KTX2 textures, which cannot be read. Export it with PNG ones"
            )
        scene: Any = trimesh.load(file, suffix[1:], resolver=beside, force="scene", process=False)
        for node in scene.graph.nodes_geometry:
            matrix, name = scene.graph[node]
            mesh = scene.geometry[name]
            if isinstance(mesh, trimesh.Trimesh) and len(mesh.faces):
                self._triangles += len(mesh.faces)
                _check_count(self._triangles, path)
                yield (gltf_patch if suffix in _GLTF else plain_patch)(mesh).moved(
                    matrix[:3, :3], matrix[:3, 3]
                )

    def _urdf(self, path: Path) -> Iterator[Patch]:
        # yourdfpy reads on past broken XML, and would give part of the object.
        xml = ElementTree.parse(self._open(path, MAX_URDF_BYTES)).getroot()
        self.unexpanded = path if is_xacro(xml) else None
        urdf = yourdfpy.URDF.load(io.BytesIO(ElementTree.tostring(xml)), load_meshes=False)
        if (friction := xml.find("link/contact/lateral_friction")) is not None:  # PyBullet's extension
            self.friction = float(friction.attrib["value"])
        links = urdf.robot.links
        self.mass = sum(link.inertial.mass or 0 for link in links if link.inertial) or None
        named = {material.name: material for material in urdf.robot.materials}
        for link in links:
            meshes = [visual.geometry.mesh for visual in link.visuals if visual.geometry.mesh]
            readable = all(Path(mesh.filename).suffix.lower() in MESH_SUFFIXES for mesh in meshes)
            for shape in (link.visuals if readable else []) or link.collisions or link.visuals:
                matrix = urdf.get_transform(link.name) @ (np.eye(4) if shape.origin is None else shape.origin)
                material = getattr(shape, "material", None)
                if material and not material.color:
                    material = named.get(material.name)
                for patch in self._geometry(shape.geometry, path):
                    if material and material.color and patch.image is None:
                        patch = patch.painted(255 * material.color.rgba)
                    yield patch.moved(matrix[:3, :3], matrix[:3, 3])

    def _geometry(self, geometry: Any, urdf: Path) -> Iterator[Patch]:
        if geometry.mesh:
            scale = np.ones(3) * (1 if geometry.mesh.scale is None else geometry.mesh.scale)
            for patch in self._mesh(_locate(geometry.mesh.filename, urdf)):
                yield patch.moved(np.diag(scale))
        elif geometry.box:
            yield Patch(trimesh.creation.box(geometry.box.size).triangles)
        elif geometry.cylinder:
            yield Patch(
                trimesh.creation.cylinder(geometry.cylinder.radius, geometry.cylinder.length).triangles
            )
        elif geometry.sphere:
            yield Patch(trimesh.creation.icosphere(3, geometry.sphere.radius).triangles)


class _Beside(trimesh.resolvers.FilePathResolver):
    """Finds a mesh's materials and textures."""

    def __init__(self, mesh: Path, reader: MeshReader) -> None:
        super().__init__(str(mesh))
        self._mesh, self._reader = mesh, reader

    def get(self, name: str) -> bytes:
        name = name.strip().replace("\\", "/")
        # An MTL's options come before the name, a glTF's names are URIs, and exporters write the path
        # that a file had on their own machine.
        bare = re.sub(r"^(-\w+(\s+(-?[\d.]+|on|off))+\s+)+", "", name).strip('"')
        spellings = [spelling for text in (name, unquote(bare), bare) for spelling in (text, Path(text).name)]
        paths = [self._mesh.parent / spelling for spelling in spellings]
        path = next(filter(Path.is_file, paths), paths[-1])
        self._reader.record(path)
        if path.suffix.lower() == ".bin":
            require(path.is_file(), f"{self._mesh} keeps its triangles in {path.name}. Copy that beside it.")
        elif path.suffix.lower() != ".mtl" and (problem := _texture_problem(path)):
            # trimesh goes on without a word when it cannot have a texture.
            self._reader.lost_textures.append(f"{self._mesh} names the texture {path.name}, {problem}")
            raise FileNotFoundError(path)
        return path.read_bytes()


def _texture_problem(path: Path) -> str | None:
    if not path.is_file():
        return "which is missing. Copy it beside the mesh"
    try:
        with PIL.Image.open(path) as image:
            image.load()
    except (OSError, SyntaxError, ValueError, PIL.Image.DecompressionBombError):
        return "which is damaged, too large or not an image. Save it again, as PNG or JPEG"
    return None


def xacro_problem(path: Path) -> str:
    return f"{path} is a xacro template. Expand it first: `xacro {path.name} > part.urdf`."


def _check_count(triangles: int, path: Path) -> None:
    require(
        triangles <= MAX_TRIANGLES, f"{path} is over the limit of {MAX_TRIANGLES:,} triangles. {_TOO_FINE}"
    )


def _locate(filename: str, urdf: Path) -> Path:
    """The file that a URDF names. A package is a folder above the URDF, beside one, or on ROS's paths."""
    if not filename.startswith("package://"):
        path = urdf.parent / filename.removeprefix("file://")
        require(path.is_file(), f"{urdf} names {filename}, but there is no file at {path}.")
        return path
    package, _, inside = filename.removeprefix("package://").partition("/")
    above = list(urdf.resolve().parents)
    ros1, ros2 = (
        os.environ.get(name, "").split(os.pathsep) for name in ("ROS_PACKAGE_PATH", "AMENT_PREFIX_PATH")
    )
    roots = [*above, *(Path(root) for root in ros1 if root), *(Path(root, "share") for root in ros2 if root)]
    for folder in [*(root / package for root in roots), *above]:
        if (folder / inside).is_file():
            return folder / inside
    raise SlotpushError(
        f"{urdf} names {filename}, which was not found. Keep the URDF inside the package {package!r}, "
        "or source the ROS workspace that has it."
    )
