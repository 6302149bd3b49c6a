"""The files and settings that a run plans from, and the `slotpush plan` command that plans from the same."""

import shlex
import shutil
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from slotpush.core.camera.images import write_image
from slotpush.core.errors import require
from slotpush.planner import Goal, Planner
from slotpush.robot import Frame
from slotpush.robot.blocking import extras
from slotpush.workflows.run.snapshot import read_snapshot


@dataclass(frozen=True)
class Inputs:
    """The flags that `run` shares with `plan`."""

    setup: Path
    goal: Path | None
    position_tolerance: float
    angle_tolerance: float | None
    facing: bool
    others: str
    library: Path | None
    bundle: Path | None
    seed: int

    def load(self) -> tuple[Planner, Goal | None]:
        require(
            self._pictured or not (self.facing or self.others == "free"),
            "--facing and --others go with a goal picture. A goal file has its own `others`.",
        )
        planner = Planner.load(self.bundle, seed=self.seed, setup=self.setup, library=self.library)
        if self.goal is None or not self._pictured:
            return planner, planner.goal_from_file(self.goal) if self.goal else None
        frame, tolerances = read_snapshot(self.goal), (self.position_tolerance, self.angle_tolerance)
        return planner, planner.goal_from_image(
            frame.image, *tolerances, facing=self.facing, others=self.others, **extras(frame)
        )

    def keep(self, frame: Frame, folder: Path) -> str:
        """Save the frame and the goal in a new folder, and give the command that plans on them."""
        assert self.goal is not None
        folder = folder.resolve()
        image, flags = _save(frame, folder / "frame.png", "--")
        if self._pictured:
            goal, more = _save(read_snapshot(self.goal), folder / "goal.png", "--goal-")
            flags += [*more, "--position-tolerance", self.position_tolerance]
            flags += ["--angle-tolerance", self.angle_tolerance, "--others", self.others]
            flags += ["--facing"] * self.facing
        else:
            goal = shutil.copyfile(self.goal, folder / "goal.yaml")
        for flag, path in (("--setup", self.setup), ("--library", self.library), ("--bundle", self.bundle)):
            if path is not None:
                flags += [flag, path.resolve() if path.exists() else path]  # a bundle may be a name
        return shlex.join(map(str, ["slotpush", "plan", image, goal, *flags, "--seed", self.seed]))

    @property
    def _pictured(self) -> bool:
        return self.goal is not None and self.goal.suffix.lower() not in (".yaml", ".yml")


def _save(frame: Frame, path: Path, prefix: str) -> tuple[Path, list[object]]:
    """Depth and masks are saved as arrays, so that they come back exactly."""
    write_image(path, frame.image)
    flags: list[object] = []
    for key, pixels in extras(frame).items():
        np.save(path.with_suffix(f".{key}.npy"), pixels)
        flags += [prefix + key, path.with_suffix(f".{key}.npy")]
    return path, flags
