import json
import re
from pathlib import Path

import numpy as np
import pytest
import trimesh

from slotpush.cli.main import main
from slotpush.core.camera.images import read_image, write_image
from slotpush.core.library import read_outlines

OLD = "{name: old, polygon: [[0, 0], [0.05, 0], [0, 0.05]]}"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("cad files").mkdir()
    trimesh.creation.box((60, 30, 20)).export("cad files/böx, #1.stl")


def add(*flags):
    return main(["library", "add", "cad files/böx, #1.stl", "--library", "parts.yaml", *flags])


def test_add_check_and_show(capfd):
    name = r"$\odd{$ <b>"
    assert add("--scale", "0.001", "--color", "#000000", "--mass", "0.2") == 0
    assert add("--scale", "0.001", "0.002", "0.001", "--name", name) == 0
    assert "Set `color`" in capfd.readouterr().out
    assert main(["library", "check", "parts.yaml", "--json"]) == 0
    first, second = json.loads(capfd.readouterr().out)["objects"]
    assert [first[key] for key in ("name", "color", "mass", "notes")] == ["böx, #1", "#000000", 0.2, []]
    assert (first["size_mm"], first["symmetry"]) == ([60, 30, 20], 2)
    assert (second["name"], second["size_mm"], second["symmetry"]) == (name, [60, 60, 20], 4)
    Path("parts.png").write_text("the user's")
    assert main(["library", "show", "--library", "parts.yaml", "--json"]) == 0
    sheet = read_image(Path(json.loads(capfd.readouterr().out)["sheet"]))
    assert (sheet == (48, 160, 72)).all(axis=2).sum() > 10_000  # the second object's top
    assert Path("parts.png").read_text() == "the user's"


@pytest.mark.parametrize(
    "text",
    [
        f"# mine\nobjects:\n  - {OLD}  # mine",
        f"\ufeffobjects:\r\n- {OLD}\r\n\r\n# mine\r\nversion: 1\r\n",
        f"---\nobjects:\n    -\n      {OLD}\n...\n",
        f"objects: [{OLD}]  # mine\n",
        f"objects: [\n  {OLD},  # mine\n]\n",
        "objects: []\n",
        "objects:  # mine\nversion: 1\n",
        "objects: null\n",
        "",
    ],
)
def test_add_keeps_what_was_typed(text):
    Path("parts.yaml").write_bytes(text.encode())
    assert add("--scale", "0.001") == 0
    assert [entry.name for entry in read_outlines("parts.yaml")] == ["old"] * (OLD in text) + ["böx, #1"]
    assert Path("parts.yaml").read_bytes().count(b"# mine") == text.count("# mine")


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("", "set `scale` to 0.001"),
        ("--scale 0.001 --name old", "used twice"),
        ("--scale 0.001 0.001", "list of 3 numbers"),
        ("--scale nan", "`scale`"),
        ("--scale 0.001 --texture absent.png", "no image at absent.png"),
    ],
)
def test_a_refused_add_changes_nothing(capfd, flags, cause):
    Path("parts.yaml").write_text(text := f"objects:\n- {OLD}\n")
    assert add(*flags.split()) == 2
    assert cause in capfd.readouterr().err
    assert Path("parts.yaml").read_text() == text
    assert sorted(path.name for path in Path().iterdir()) == ["cad files", "parts.yaml"]


def objects(capfd, *words):
    capfd.readouterr()
    assert main(["library", *words, "--library", "parts.yaml", "--json"]) == 0
    return json.loads(capfd.readouterr().out)["objects"]


def test_files_of_one_name_are_told_apart_by_their_folders(capfd):
    paths = ["cup/model.stl", "lid/model.stl", "a/scan/part.stl", "b/scan/part.stl", "nut.stl", "nut.obj"]
    for path in map(Path, paths):
        path.parent.mkdir(parents=True, exist_ok=True)
        trimesh.creation.box((0.05, 0.03, 0.02)).export(path)
    names = [found["name"] for found in objects(capfd, "add", *paths)]
    assert names == ["cup_model", "lid_model", "a_scan_part", "b_scan_part", "nut.stl", "nut.obj"]
    assert main(["library", "add", *paths[:2], "--library", "parts.yaml"]) == 2
    assert "used twice" in capfd.readouterr().err


@pytest.mark.parametrize("name", ["a.glb", "a.gltf"])
def test_a_new_gltf_is_y_up_and_a_stored_one_keeps_its_meaning(capfd, name):
    trimesh.creation.box((0.06, 0.02, 0.04)).export(name)
    Path("parts.yaml").write_text(f"objects:\n- {{name: stored, mesh: {name}}}\n")
    objects(capfd, "add", name)
    objects(capfd, "add", name, "--name", "told", "--up", "z")
    stored, new, told = objects(capfd, "check")
    assert [found["size_mm"] for found in (stored, new, told)] == [[60, 20, 40], [60, 40, 20], [60, 20, 40]]
    assert ["`up: y`" in str(found["notes"]) for found in (stored, new, told)] == [True, False, False]


def write_painted(texture):
    lines = trimesh.creation.box((0.05, 0.03, 0.02)).export(file_type="obj").splitlines()
    faces = [re.sub(r"\d+", r"\g<0>/1", line) for line in lines if line.startswith("f ")]
    vertices = [line for line in lines if line.startswith("v ")]
    Path("a.obj").write_text("\n".join(["mtllib a.mtl", *vertices, "vt 0.5 0.5", "usemtl top", *faces]))
    Path("a.mtl").write_text(f"newmtl top\nKd 1 1 1\nmap_Kd {texture}\n")


@pytest.mark.parametrize("texture", ["my top.png", r"C:\art\my top.png", "-s 1 1 1 -clamp on my top.png"])
def test_a_texture_is_found_however_it_is_named(capfd, texture):
    write_painted(texture)
    write_image(Path("my top.png"), np.full((8, 8, 3), (0, 128, 255), np.uint8))
    assert objects(capfd, "add", "a.obj")[0]["color"] == "#0080ff"


@pytest.mark.parametrize(("data", "cause"), [(None, "missing"), (b"\x89PNG\r\n", "damaged")])
def test_a_lost_texture_refuses_a_new_object_and_is_noted_for_a_stored_one(capfd, data, cause):
    write_painted("top.png")
    if data:
        Path("top.png").write_bytes(data)
    Path("parts.yaml").write_text("objects:\n- {name: stored, mesh: a.obj}\n")
    assert main(["library", "add", "a.obj", "--library", "parts.yaml"]) == 2
    assert f"top.png, which is {cause}" in capfd.readouterr().err
    assert objects(capfd, "add", "a.obj", "--color", "d02020")[0]["notes"] == []
    assert f"top.png, which is {cause}" in objects(capfd, "check")[0]["notes"][0]


def test_a_missing_material_file_is_named_in_a_note(capfd):
    write_painted("top.png")
    Path("a.mtl").unlink()
    assert "a.mtl, which is missing" in objects(capfd, "add", "a.obj")[0]["notes"][1]
