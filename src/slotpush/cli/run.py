"""`slotpush run`."""

from dataclasses import dataclass, fields
from datetime import datetime
from pathlib import Path
from typing import Any, Literal

import tyro

from slotpush.core.errors import SlotpushError


@dataclass(frozen=True)
class Command:
    """Push to a goal with the setup file's camera and arm. Without --move, show one push and move nothing."""

    goal: tyro.conf.Positional[Path | None] = None
    """A picture from `slotpush snapshot`, or a .yaml goal file. --view needs none."""
    setup: Path = Path("setup.yaml")
    """The setup file, with a `camera`, and an `arm` for --move."""
    move: bool = False
    """Move the arm. It first hovers over the workspace's corners, and asks whether it found them."""
    skip_hover: bool = False
    """Push at once. Only after a good hover with this calibration."""
    max_pushes: int = 100
    """The budget."""
    position_tolerance: float = 0.01
    """Metres, for a goal picture."""
    angle_tolerance: float | None = 0.17
    """Radians, for a goal picture. None: only positions count."""
    facing: bool = False
    """For a goal picture: prints must face as they do in it."""
    others: Literal["refused", "free"] = "refused"
    """Objects that a goal picture lacks."""
    out: Path | None = None
    """A new folder for the pictures and the report. By default runs/DATE-TIME."""
    record: Path | None = None
    """A folder to record each push in, for fine-tuning."""
    patience: float = 15.0
    """Seconds to wait out a refusal that may pass, such as a hand in view."""
    timeout: float = 30.0
    """Seconds after which a camera, planner or arm counts as hung. A long path gets more."""
    library: Path | None = None
    """A library file, to name your own objects."""
    bundle: Path | None = None
    """The model: a bundle's folder, `everyday` or `compact`."""
    seed: int = 0
    """Draws the search's samples."""
    view: bool = False
    """Serve a page that shows what is seen, on which you set the goal and press Step, Run and Stop."""
    host: str = "127.0.0.1"
    """Where the page listens. By default only this computer can open it."""
    port: int = 0
    """The page's port. By default any free one."""
    json: bool = False
    """Print one JSON object."""

    def run(self) -> tuple[dict[str, Any], str]:
        from slotpush.planner.waypoints import table_pose
        from slotpush.robot.blocking import Options
        from slotpush.workflows.run.inputs import Inputs
        from slotpush.workflows.run.report import Report
        from slotpush.workflows.run.session import run_setup

        options = Options(self.max_pushes, not self.move, self.record, self.patience, self.timeout)
        inputs = Inputs(**{field.name: getattr(self, field.name) for field in fields(Inputs)})
        report = Report(self.out or Path("runs", datetime.now().strftime("%Y-%m-%d-%H%M%S")), inputs)
        planner, goal = inputs.load()
        if self.view:
            from slotpush.workflows.view.session import view_setup

            result = view_setup(planner, goal, options, not self.skip_hover, report, self.host, self.port)
        elif goal is not None:
            result = run_setup(planner, goal, options, not self.skip_hover, report)
        else:
            raise SlotpushError(
                "Give a goal, such as one from `slotpush snapshot goal.png`, or set one with --view."
            )
        lines = [f"{result['status']} after {result['pushes']} pushes: {result['reason']}"]
        if result["status"] == "dry_run" and not self.view:
            lines.append(
                f"With --move, the tip would go through these points of `{table_pose(planner.setup).parent}`:"
            )
            lines += [f"  {x:7.3f} {y:7.3f} {z:7.3f}" for x, y, z, _ in result["waypoints"]]
        if result.get("repeat"):
            lines.append(f"To repeat the refusal: {result['repeat']}")
        return result, "\n".join([*lines, f"See {result['report']}."])
