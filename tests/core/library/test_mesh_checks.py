import json
import struct

import numpy as np
import pytest
import trimesh

from slotpush import SlotpushError
from slotpush.core.library.mesh_files import MeshReader

BOX = trimesh.creation.box((0.05, 0.03, 0.02))
STL, TEXT_STL = BOX.export(file_type="stl"), BOX.export(file_type="stl_ascii").encode()
GLB, TEXT_PLY = BOX.export(file_type="glb"), BOX.export(file_type="ply", encoding="ascii")
XACRO = b"""<robot name="r" xmlns:xacro="http://www.ros.org/wiki/xacro"><link name="a">
<visual><geometry><box size="${side} 0.03 0.02"/></geometry></visual></link></robot>"""


def needing(extension):
    text = json.dumps({"asset": {"version": "2.0"}, "extensionsRequired": [extension]}).encode()
    return struct.pack("<4sIII4s", b"glTF", 2, 20 + len(text), len(text), b"JSON") + text


WHOLE = {
    "zeros.stl": STL + bytes(340),
    "newline.stl": STL + b"\r\n",
    "solid.stl": b"solid part".ljust(80) + STL[80:] + bytes(100),
    "text.stl": b"\xef\xbb\xbf" + TEXT_STL.replace(b"\n", b"\r\n"),
    "zeros.glb": GLB + bytes(64),
    "text.ply": TEXT_PLY,
}
REFUSED = {
    "short.stl": (STL[:400], "cut short.* 400 bytes.* 684"),
    "short-solid.stl": (b"solid part".ljust(80) + STL[80:400], "cut short"),
    "short-text.stl": (TEXT_STL + TEXT_STL[:500], "cut short"),
    "miscounted.stl": (STL[:80] + struct.pack("<I", 8) + STL[84:], "more than the 8 triangles"),
    "short.glb": (GLB[:-30], "cut short"),
    "short.ply": (TEXT_PLY[:-30], "cut short"),
    "short-binary.ply": (BOX.export(file_type="ply")[:-30], "Export it again"),
    "draco.glb": (needing("KHR_draco_mesh_compression"), "Draco-compressed"),
    "meshopt.glb": (needing("EXT_meshopt_compression"), "meshopt-compressed"),
    "pointer.obj": (b"version https://git-lfs.github.com/spec/v1\nsize 9\n", "git lfs pull"),
    "a.urdf.xacro": (XACRO, "xacro template. Expand it"),
    "renamed.urdf": (XACRO, "xacro template. Expand it"),
}


@pytest.mark.parametrize("name", WHOLE)
def test_what_surrounds_a_whole_mesh_is_ignored(tmp_path, name):
    (tmp_path / name).write_bytes(WHOLE[name])
    [patch] = MeshReader().read(tmp_path / name)
    np.testing.assert_allclose(patch.triangles, BOX.triangles, atol=1e-7)


@pytest.mark.parametrize("name", REFUSED)
def test_a_mesh_that_cannot_be_read_whole_is_refused_with_its_cause(tmp_path, name):
    data, cause = REFUSED[name]
    (tmp_path / name).write_bytes(data)
    with pytest.raises(SlotpushError, match=f"{name}.*{cause}"):
        MeshReader().read(tmp_path / name)
