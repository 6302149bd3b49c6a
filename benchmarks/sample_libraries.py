"""Write library files for the third-party sample meshes, and a kit with its setup and goal.

The meshes stay where they are, in the folder that SLOTPUSH_SAMPLES names. docs/library.md lists them.
"""

import math
import os
from pathlib import Path
from typing import Any

import tyro
import yaml

from slotpush.core.library.stored_outlines import relative
from slotpush.core.workspace import Workspace
from slotpush.sim.rendering.cameras import fixed_camera
from slotpush.workflows.library import check

RED, GREEN, BLUE, YELLOW, PURPLE, GREY = "#d03030", "#30a048", "#3060d0", "#e8c028", "#9848b8", "#505458"
RAVENS_SCALE = [0.003, 0.003, 0.001]
# Each block in its URDF's colour and in one other, so that neither shape nor colour identifies it.
BLOCKS = {
    "red_moon": ("blue", "#6666ff"),
    "blue_cube": ("green", "#66ff66"),
    "green_star": ("yellow", "#ffff66"),
    "yellow_pentagon": ("red", "#ff6666"),
}
KIT_TABLE = Workspace(0.5, 0.35)
# Name: colour, height and outline in millimetres, then the goal's x and y in millimetres and yaw in degrees.
KIT: dict[str, tuple[str, float, list[tuple[float, float]], tuple[float, float, float]]] = {
    "link": (GREY, 12, [(0, 0), (117.5, 0), (117.5, 24), (0, 24)], (-135, 65, 0)),
    "bracket": (GREY, 30, [(0, 0), (65, 0), (65, 20), (20, 20), (20, 45), (0, 45)], (15, 70, 90)),
    "nut": (GREY, 15, [(15, 0), (7.5, 13), (-7.5, 13), (-15, 0), (-7.5, -13), (7.5, -13)], (140, 70, 0)),
    "clamp": (
        BLUE,
        40,
        [(0, 0), (56, 0), (56, 44), (40, 44), (40, 18), (16, 18), (16, 44), (0, 44)],
        (-135, -70, 180),
    ),
    "wedge": (BLUE, 20, [(0, 0), (60, 0), (0, 40)], (0, -70, -90)),
    "block": (RED, 25, [(0, 0), (42, 0), (42, 28), (0, 28)], (135, -70, 45)),
}


def libraries(meshes: Path, out: Path) -> dict[str, list[dict[str, Any]]]:
    def entry(name: str, file: Path, **keys: Any) -> dict[str, Any]:
        return {"name": name, "mesh": relative(file, out), **keys}

    colors = (RED, GREEN, BLUE, YELLOW, PURPLE)
    ravens = [
        entry(f"shape_{file.stem}", file, scale=list(RAVENS_SCALE), color=colors[index % len(colors)])
        for index, file in enumerate(sorted(meshes.glob("ravens/*.obj")))
    ]
    blocks = []
    for name, (other, color) in BLOCKS.items():
        folder, shape = meshes / "language_table", name.partition("_")[2]
        blocks.append(entry(name, folder / f"{name}.urdf", up="y"))
        blocks.append(entry(f"{other}_{shape}", folder / f"{shape}.obj", up="y", color=color, mass=0.01))
    others = [
        entry(file.stem, file, color={"r": RED, "g": GREEN, "b": BLUE}[file.stem[0]])
        for file in sorted(meshes.glob("rgb_objects/*.stl"))
    ]
    others.append(entry("banana", meshes / "ycb_banana/model.urdf"))
    return {"ravens": ravens, "language_table": blocks, "others": others}


def write_kit(out: Path) -> list[dict[str, Any]]:
    """Write its calibration, setup and goal, and return its objects."""
    fixed_camera(KIT_TABLE).save(out / "kit_calibration.yaml")
    setup = {
        "workspace": {"width": KIT_TABLE.width, "height": KIT_TABLE.height},
        "pusher": {"radius": 0.006},
        "calibration": "kit_calibration.yaml",
    }
    _write(out / "kit_setup.yaml", setup)
    targets = [
        {"object": name, "x": x / 1000, "y": y / 1000, "yaw": round(math.radians(yaw), 4)}
        for name, (*_, (x, y, yaw)) in KIT.items()
    ]
    tolerances = {"position_tolerance": 0.01, "angle_tolerance": round(math.radians(10), 4)}
    _write(out / "kit_goal.yaml", {**tolerances, "targets": targets})
    return [
        {
            "name": name,
            "color": color,
            "height": height / 1000,
            "polygon": [[x / 1000, y / 1000] for x, y in outline],
        }
        for name, (color, height, outline, _) in KIT.items()
    ]


def _write(path: Path, content: dict[str, Any]) -> None:
    text = yaml.safe_dump(content, sort_keys=False, default_flow_style=None, allow_unicode=True, width=200)
    path.write_text(text, encoding="utf-8")


def main(out: Path) -> None:
    """Write the files into the folder `out`. Without SLOTPUSH_SAMPLES, only the kit."""
    out.mkdir(parents=True, exist_ok=True)
    found = {"kit": write_kit(out)}
    if samples := os.environ.get("SLOTPUSH_SAMPLES"):
        found |= libraries(Path(samples, "meshes"), out)
    else:
        print("SLOTPUSH_SAMPLES is not set, so only the kit is written.")
    for name, objects in found.items():
        _write(path := out / f"{name}.yaml", {"objects": objects})
        print(f"{path}: {len(check(path))} objects")


if __name__ == "__main__":
    tyro.cli(main)
