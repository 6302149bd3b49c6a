"""A folder of a real robot's pushes, to fine-tune on. The ROS node writes one, and so can a person.

    recording.yaml   workspace: {width: 0.6, height: 0.6}
                     pusher: {radius: 0.008}
    pushes.csv       before,after,push_x0,push_y0,push_x1,push_y1
                     images/1.png,images/2.png,-0.10,0.02,-0.02,0.02

The images are top-down, and their paths are relative to the folder. A push is in metres in the table frame.
"""

import math
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Annotated, NamedTuple

import numpy as np
import yaml

from slotpush.core.camera.images import Image, check_image, check_top_down, read_image, write_image
from slotpush.core.errors import SlotpushError, require
from slotpush.core.formats.csv_rows import read_rows
from slotpush.core.formats.files import stamp, written_aside
from slotpush.core.formats.schema import Number, Section, read_file, within
from slotpush.core.geometry import Push
from slotpush.core.setup import RADIUS_RANGE, Setup
from slotpush.core.workspace import WORKSPACE_RANGE, Workspace

SETTINGS_FILE = "recording.yaml"
PUSHES_FILE = "pushes.csv"
MAX_PUSHES = 20_000
OVERHANG = 0.05  # m; a stroke may reach in from just outside the workspace


_Side = Annotated[Number, within(*WORKSPACE_RANGE, "metres")]
_Place = Annotated[Number, within(-WORKSPACE_RANGE[1], WORKSPACE_RANGE[1], "metres")]


class _Table(Section):
    width: _Side
    height: _Side


class _Tool(Section):
    radius: Annotated[Number, within(*RADIUS_RANGE, "metres")]


class _Settings(Section):
    workspace: _Table
    pusher: _Tool


class _Row(Section):
    before: str
    after: str
    push_x0: _Place
    push_y0: _Place
    push_x1: _Place
    push_y1: _Place


COLUMNS = tuple(_Row.model_fields)


class RecordedPush(NamedTuple):
    before: Path
    after: Path
    push: Push


@dataclass(frozen=True)
class Recording:
    workspace: Workspace
    pusher_radius: float
    pushes: tuple[RecordedPush, ...]

    @classmethod
    def load(cls, folder: Path | str) -> "Recording":
        """Check the settings and every row. The images must exist, and are decoded only by `images`."""
        folder = Path(folder)
        workspace, radius = _read_settings(folder)
        pushes = _read_pushes(folder, workspace)
        require(pushes, f"{folder / PUSHES_FILE} holds no pushes, only its header.")
        return cls(workspace, radius, pushes)

    def images(self, index: int) -> tuple[Image, Image]:
        """The table before and after one push: top-down RGB, at the size that it was saved in."""
        paths = self.pushes[index][:2]
        before, after = (read_image(path, as_shown=True) for path in paths)
        for image, path in zip((before, after), paths, strict=True):
            check_top_down(image, self.workspace, str(path))
        return before, after


class Recorder:
    """Starts a recording in a new or empty folder, or adds to one of the same workspace and pusher."""

    def __init__(self, folder: Path | str, setup: Setup) -> None:
        self._folder, self._workspace = Path(folder), setup.workspace
        self._table = self._folder / PUSHES_FILE
        require(
            not (setup.pusher.width or setup.walls),
            "A recording holds a rod's pushes on an open table, and this setup has a blade or a wall. "
            "Run without recording.",
        )
        mend = "Nothing was changed. Record to another folder."
        if not (self._folder / SETTINGS_FILE).is_file():
            free = not self._folder.exists() or (self._folder.is_dir() and not any(self._folder.iterdir()))
            require(free, f"{folder} is neither a recording nor an empty folder. {mend}")
            _write_settings(self._folder, setup)
        workspace, radius = _read_settings(self._folder)
        require(
            (workspace, radius) == (setup.workspace, setup.pusher.radius),
            f"{folder} was recorded on {workspace.width} x {workspace.height} m with a pusher radius of "
            f"{radius} m, which is not this setup's. {mend}",
        )
        if not self._table.exists():
            with written_aside(self._table) as aside:
                aside.write_text(",".join(COLUMNS) + "\n", encoding="utf-8")
        self.count = len(_read_pushes(self._folder, workspace))
        require(
            self._table.read_text(encoding="utf-8-sig").partition("\n")[0] == ",".join(COLUMNS),
            f"Rows can be added to {self._table} only if its first line is {','.join(COLUMNS)}. {mend}",
        )

    def add(self, before: Image, after: Image, push: Push) -> None:
        """The table is replaced whole, and last, so a full disk or a crash never leaves half a row."""
        require(self.count < MAX_PUSHES, f"{self._folder} is full, at {MAX_PUSHES:,} pushes. Start another.")
        _check_push(push, self._workspace, "The push")
        for image in (before, after):
            check_top_down(check_image(image), self._workspace)
        # Someone may have deleted rows and kept their images, so the count alone may name a file in use.
        pairs = ([f"images/{n:06d}_{when}.png" for when in COLUMNS[:2]] for n in count(self.count + 1))
        names = next(pair for pair in pairs if not any((self._folder / name).exists() for name in pair))
        rows = self._table.read_bytes()
        row = ",".join([*names, *(f"{value:.6f}" for value in push)])
        try:
            for name, image in zip(names, (before, after), strict=True):
                write_image(self._folder / name, image)
            with written_aside(self._table) as aside:
                aside.write_bytes(rows.removesuffix(b"\n") + f"\n{row}\n".encode())
        except (SlotpushError, OSError):
            for name in names:
                (self._folder / name).unlink(missing_ok=True)
            raise
        self.count += 1


def _write_settings(folder: Path, setup: Setup) -> None:
    content = {
        **stamp("recording"),
        "workspace": {"width": float(setup.workspace.width), "height": float(setup.workspace.height)},
        "pusher": {"radius": float(setup.pusher.radius)},
    }
    with written_aside(folder / SETTINGS_FILE) as aside:
        aside.write_text(yaml.safe_dump(content, sort_keys=False, default_flow_style=None), encoding="utf-8")


def _read_settings(folder: Path) -> tuple[Workspace, float]:
    require(
        (folder / SETTINGS_FILE).is_file(),
        f"{folder} is not a recording: it has no {SETTINGS_FILE}. That file holds two lines, such as "
        "`workspace: {width: 0.6, height: 0.6}` and `pusher: {radius: 0.008}`.",
    )
    file = read_file(_Settings, folder / SETTINGS_FILE, "recording")
    return Workspace(file.workspace.width, file.workspace.height), file.pusher.radius


def _read_pushes(folder: Path, workspace: Workspace) -> tuple[RecordedPush, ...]:
    pushes: list[RecordedPush] = []
    for where, row in read_rows(folder / PUSHES_FILE, _Row):
        require(
            len(pushes) < MAX_PUSHES,
            f"{where}: over the limit of {MAX_PUSHES:,} pushes. Split the recording.",
        )
        before, after = (folder / name.replace("\\", "/") for name in (row.before, row.after))
        for path in (before, after):
            require(
                path.is_file(), f"{where}: there is no image at {path}. Paths are relative to the folder."
            )
        push = Push(row.push_x0, row.push_y0, row.push_x1, row.push_y1)
        _check_push(push, workspace, f"{where}: the push")
        pushes.append(RecordedPush(before, after, push))
    return tuple(pushes)


def _check_push(push: Push, workspace: Workspace, name: str) -> None:
    require(
        workspace.clearance(np.reshape(push, (2, 2))).min() >= -OVERHANG,
        f"{name} leaves the {workspace.width} x {workspace.height} m workspace. Give it in the table frame, "
        "whose origin is the workspace's centre, and not in the robot's.",
    )
    require(math.dist(push[:2], push[2:]) > 0, f"{name} ends where it starts.")
