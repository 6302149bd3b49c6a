"""`slotpush run`."""

from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

import tyro


@dataclass(frozen=True)
class Command:
    """Push to a goal with the setup file's camera and arm. Without --move, show one push and move nothing."""

    goal: tyro.conf.Positional[Path]
    """A picture from `slotpush snapshot`, or a .yaml goal file."""
    setup: Path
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
    """The model. By default the shipped one."""
    seed: int = 0
    """Draws the search's samples."""
    json: bool = False
    """Print one JSON object."""

    def run(self) -> tuple[dict[str, Any], str]:
        from slotpush.planner import Planner
        from slotpush.planner.waypoints import table_pose
        from slotpush.robot.blocking import extras
        from slotpush.workflows.run.session import Options, run_setup
        from slotpush.workflows.run.snapshot import read_snapshot

        planner = Planner.load(self.bundle, seed=self.seed, setup=self.setup, library=self.library)
        if self.goal.suffix.lower() in (".yaml", ".yml"):
            goal = planner.goal_from_file(self.goal)
        else:
            frame, tolerances = read_snapshot(self.goal), (self.position_tolerance, self.angle_tolerance)
            goal = planner.goal_from_image(frame.image, *tolerances, **extras(frame))
        options = Options(
            self.move, not self.skip_hover, self.max_pushes, self.record, self.patience, self.timeout
        )
        out = self.out or Path("runs", datetime.now().strftime("%Y-%m-%d-%H%M%S"))
        result = run_setup(self.setup, planner, goal, options, out)
        lines = [f"{result['status']} after {result['pushes']} pushes: {result['reason']}"]
        if result["status"] == "dry_run":
            lines.append(
                f"With --move, the tip would go through these points of `{table_pose(planner.setup).parent}`:"
            )
            lines += [f"  {x:7.3f} {y:7.3f} {z:7.3f}" for x, y, z, _ in result["waypoints"]]
        return result, "\n".join([*lines, f"See {result['report']}."])
