"""Flags that several commands share."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from slotpush.workflows.evaluate.episodes import Trial

TaskName = Literal[
    "place", "rearrange", "pose", "clutter", "loaded", "precise", "pack", "sort", "free", "gather", "fence"
]
Split = Literal["train", "test", "novel", "all", "everyday"]
Look = Literal["plain", "randomized"]
Supervision = Literal["masks", "none"]
Device = Literal["auto", "cpu", "cuda"]
PresetName = Literal["debug", "cpu", "shipped", "gpu"]


def text(path: Path | None) -> str | None:
    return None if path is None else str(path)


@dataclass(frozen=True, kw_only=True)
class TrialFlags:
    task: TaskName | None = None
    """By default rearrange, or pose with --goal."""
    split: Split | None = None
    """Which objects share a scene. By default test, or all with --library."""
    objects: int | None = None
    """How many objects, 1 to 32. By default the task's own number."""
    look: Look = "plain"
    """A top-down camera on a plain table, or an oblique one on any table."""
    robot: Literal["pusher", "panda"] = "pusher"
    """A floating rod, or a Franka Panda that holds one."""
    library: Path | None = None
    """A library file of your own objects."""
    setup: Path | None = None
    """A setup file: workspace, pusher, keep-out regions and camera."""
    goal: Path | None = None
    """A goal file. Its objects start anywhere, and must reach its targets."""
    bundle: Path | None = None
    """The model: a bundle's folder, `everyday` or `compact`. The default is `everyday` with a calibration."""

    def trial(self, planner: str | None = None) -> "Trial":
        from slotpush.workflows.evaluate.episodes import Trial

        values = {field.name: getattr(self, field.name) for field in fields(TrialFlags)}
        values |= {key: str(value) for key, value in values.items() if isinstance(value, Path)}
        values["task"] = self.task or ("pose" if self.goal else "rearrange")
        return Trial(**values, planner=planner)
