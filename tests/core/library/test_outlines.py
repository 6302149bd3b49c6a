import subprocess
import sys

import numpy as np
import pytest
import trimesh

from slotpush import SlotpushError
from slotpush.core.library import read_outlines
from slotpush.sim.objects.library import load_library
from slotpush.workflows.library import check

LIBRARY = """objects:
- {name: ring, mesh: ring.stl, scale: [0.001, 0.0015, 0.001]}
- {name: clockwise, polygon: [[1, 1], [1, 1.04], [1.06, 1]], color: d02020}
"""


@pytest.fixture
def library(tmp_path):
    trimesh.creation.annulus(10, 25, 20).apply_translation((70, 0, 5)).export(tmp_path / "ring.stl")
    (tmp_path / "parts.yaml").write_text(LIBRARY)
    return tmp_path / "parts.yaml"


def uninstall_trimesh(monkeypatch):
    monkeypatch.setitem(sys.modules, "trimesh", None)
    for name in ("mesh", "mesh_files"):
        monkeypatch.delitem(sys.modules, f"slotpush.core.library.{name}")


@pytest.mark.parametrize("stored", [False, True])
def test_the_planner_and_the_simulator_get_the_same_objects(library, stored):
    if stored:
        check(library)
    for seen, part in zip(read_outlines(library), load_library(library), strict=True):
        assert (seen.name, seen.color, seen.height) == (part.name, part.color, part.height)
        for ours, theirs in zip((seen.outline, *seen.holes), (part.outline, *part.holes), strict=True):
            assert np.linalg.norm(ours[:, None] - theirs, axis=2).min(axis=1).max() < 1e-6


def test_stored_outlines_need_only_the_base_install_and_not_even_the_mesh(library):
    check(library)
    library.with_name("ring.stl").unlink()
    program = (
        "import sys; sys.modules.update(dict.fromkeys(['trimesh', 'yourdfpy', 'pybullet']));"
        "from slotpush.core.library import read_outlines;"
        "print(*(entry.height for entry in read_outlines(sys.argv[1])))"
    )
    assert subprocess.check_output([sys.executable, "-c", program, library], text=True) == "0.02 0.03\n"


def test_a_stale_outline_is_measured_again(library):
    check(library)
    trimesh.creation.box((40, 40, 35)).export(library.with_name("ring.stl"))
    assert read_outlines(library)[0].height == 0.035


@pytest.mark.parametrize(
    ("file", "text", "cause"),
    [
        ("parts.outlines.json", None, "has not been stored"),
        ("parts.outlines.json", '{"format": "slotpush-outlines", "version": 1}', "damaged"),
        ("ring.stl", "another", "has changed"),
        ("parts.yaml", LIBRARY.replace("0.0015", "0.002"), "no outline for this"),
    ],
)
def test_without_trimesh_a_missing_or_stale_outline_says_how_to_make_one(
    library, monkeypatch, file, text, cause
):
    check(library)
    library.with_name(file).unlink()
    if text:
        library.with_name(file).write_text(text)
    uninstall_trimesh(monkeypatch)
    with pytest.raises(SlotpushError, match=rf"\(ring\): .*{cause}.*slotpush library check parts.yaml"):
        read_outlines(library)
