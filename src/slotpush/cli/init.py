"""`slotpush init`."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Command:
    """Write a setup file for a camera and an arm, and say what to run next."""

    camera: str
    """opencv (a webcam or a stream), realsense, sim, or module:factory."""
    arm: str
    """so101 or lerobot (an SO-101), joint_trajectory (ROS 2), sim, or module:factory."""
    workspace: tuple[float, float] | None = None
    """Width and height in metres. By default what an SO-101 reaches, and 0.6 0.6 for other arms."""
    source: str | None = None
    """The camera's number, device, address or serial number. By default the first camera."""
    port: str = "/dev/ttyACM0"
    """The SO-101's serial port."""
    id: str = "my_arm"
    """The SO-101's name in lerobot-calibrate."""
    urdf: Path | None = None
    """The arm's URDF. With a `sim` camera, that arm is rehearsed."""
    tool_frame: str | None = None
    """The URDF's link that holds the pusher."""
    tip: tuple[float, float, float] | None = None
    """The pusher's end in that link, in metres."""
    park: tuple[float, ...] | None = None
    """Joint angles out of the camera's view, in radians, from the base outwards."""
    base: tuple[float, float, float, float] | None = None
    """Where a rehearsed arm stands: x, y, z and yaw in the table frame."""
    out: Path = Path("setup.yaml")
    """The file to write. One that exists is never replaced."""
    json: bool = False
    """Print one JSON object."""

    def run(self) -> tuple[dict[str, Any], str]:
        from slotpush.workflows.run.starter import BOARD, Choices, write_setup

        choices = Choices(**{field.name: getattr(self, field.name) for field in fields(Choices)})
        written, commands = write_setup(self.out, choices)
        lines = [f"Wrote {' and '.join(map(str, written))}."]
        if self.camera != "sim":
            lines.append(f"Check the workspace's size, fill in any empty key, and print {BOARD} at 100%.")
        lines += ["Next:", *(f"  {command}" for command in commands)]
        return {"setup": str(self.out), "files": list(map(str, written)), "next": commands}, "\n".join(lines)
