"""Look at a mesh file before it is parsed. trimesh reads some damaged ones in part, and others as empty."""

import codecs
import json
import re
import struct
from pathlib import Path
from xml.etree.ElementTree import Element

from slotpush.core.errors import require

_STL_HEADER, _STL_TRIANGLE = 84, 50  # bytes
_COMPRESSIONS = {"draco_mesh_compression": "Draco", "meshopt_compression": "meshopt"}
_AGAIN = "Export it again, or copy the whole of it."


def checked(data: bytes, path: Path) -> bytes:
    """The file's bytes, less what exporters put around them. One that is not whole is refused."""
    suffix = path.suffix.lower()
    require(
        not data.startswith(b"version https://git-lfs"),
        f"{path} is only a Git LFS pointer. Fetch the file itself with `git lfs pull`.",
    )
    if suffix == ".stl":
        return _stl(data, path)
    if suffix == ".ply":
        return _ply(data, path)
    if suffix == ".glb" and data.startswith(b"glTF"):
        whole = len(data) >= 20 and len(data) >= (length := struct.unpack_from("<I", data, 8)[0])
        require(whole, f"{path} is cut short, at {len(data):,} bytes. {_AGAIN}")
        data = data[:length]
    for extension in required_extensions(data, suffix):
        name = _COMPRESSIONS.get(extension.partition("_")[2])
        require(not name, f"{path} is {name}-compressed. Export it again without compression.")
    return data.removeprefix(codecs.BOM_UTF8)  # trimesh would skip the line that follows one


def required_extensions(data: bytes, suffix: str) -> list[str]:
    """Those without which a glTF file cannot be read."""
    if suffix == ".glb" and data.startswith(b"glTF"):
        data = data[20 : 20 + struct.unpack_from("<I", data, 12)[0]].rstrip(b"\0")
    elif suffix != ".gltf":
        return []
    return list(json.loads(data).get("extensionsRequired", []))


def faces_declared(data: bytes, suffix: str) -> int:
    """At most the number of triangles. Text is slow to parse, so it is counted first."""
    if suffix == ".ply" and (found := re.search(rb"element face (\d+)", data[:10_000])):
        return int(found[1])
    return data.count(b"\nf ") if suffix == ".obj" else 0


def is_xacro(robot: Element) -> bool:
    return any(
        "xacro" in element.tag or any("${" in value or "$(" in value for value in element.attrib.values())
        for element in robot.iter()
    )


def _stl(data: bytes, path: Path) -> bytes:
    count = int.from_bytes(data[_STL_HEADER - 4 : _STL_HEADER], "little")
    length = _STL_HEADER + _STL_TRIANGLE * count
    if len(data) == length:
        return data
    # A binary file's header may start with `solid` too, but its count has a zero byte.
    if b"\0" not in data[:_STL_HEADER] and b"solid" in data[:_STL_HEADER].lower():
        text = data.lower()
        require(text.rfind(b"endsolid") > text.rfind(b"vertex"), f"{path} is cut short. {_AGAIN}")
        return data
    require(
        len(data) > length,
        f"{path} is cut short, or is no STL: it has {len(data):,} bytes, where its header asks for "
        f"{length:,}. {_AGAIN}",
    )
    require(
        len(data[length:].strip(b"\0\x1a\xff \r\n")) < _STL_TRIANGLE - 2
        and not (count == 0 and any(data[length:])),
        f"{path} is damaged: it holds more than the {count:,} triangles that its header counts. {_AGAIN}",
    )
    return data[:length]


def _ply(data: bytes, path: Path) -> bytes:
    header, _, body = data.partition(b"end_header")
    if b"format ascii" in header:
        rows = sum(map(int, re.findall(rb"(?m)^element \w+ (\d+)", header)))
        require(body.strip().count(b"\n") + 1 >= rows, f"{path} is cut short. {_AGAIN}")
    return data.removeprefix(codecs.BOM_UTF8)
