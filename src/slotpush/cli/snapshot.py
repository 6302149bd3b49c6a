"""`slotpush snapshot`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tyro


@dataclass(frozen=True)
class Command:
    """Save one frame of the setup file's camera, as a goal or to calibrate from."""

    out: tyro.conf.Positional[Path]
    """The PNG file to write. A depth camera's depth goes beside it, as NAME.depth.png."""
    setup: Path = Path("setup.yaml")
    """The setup file, with a `camera`. It need not be calibrated yet."""
    json: bool = False
    """Print one JSON object."""
    extra: int = 0
    """For a calibration: take this many frames first, as NAME-1.png and so on, and ask before each frame."""

    def run(self) -> tuple[dict[str, Any], str]:
        from slotpush.workflows.run.snapshot import depth_path, take_snapshots

        frame = take_snapshots(self.setup, self.out, self.extra)
        height, width = frame.image.shape[:2]
        depth = None if frame.depth is None else str(depth_path(self.out))
        return {"image": str(self.out), "depth": depth, "width": width, "height": height}, (
            f"Wrote {self.out}, {width} x {height} pixels{f', and {depth}' if depth else ''}."
        )
