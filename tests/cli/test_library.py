import json
from pathlib import Path

import pytest
import trimesh

from slotpush.cli.main import main
from slotpush.core.camera.images import read_image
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
