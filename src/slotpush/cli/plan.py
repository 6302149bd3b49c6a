"""`slotpush plan`."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import tyro

from slotpush.core.errors import require

if TYPE_CHECKING:
    from slotpush.core.camera.images import Image
    from slotpush.planner import Goal, Planner


@dataclass(frozen=True)
class Command:
    """Plan one push, and move nothing. A refusal is printed like any plan, with exit status 2."""

    files: tyro.conf.Positional[tuple[Path, ...]]
    """IMAGE GOAL, or GOAL alone with --bag. GOAL is an image or a .yaml goal file."""
    bag: Path | None = None
    """A ROS 1 or ROS 2 bag, whose last frame is the image."""
    topic: str | None = None
    """The bag's image topic, if it has several."""
    position_tolerance: float = 0.01
    """Metres, for a goal image."""
    angle_tolerance: float | None = 0.17
    """Radians, for a goal image. None: only positions count."""
    setup: Path | None = None
    """A setup file. With a calibration, the images are the camera's raw frames."""
    library: Path | None = None
    """A library file, to name your own objects."""
    bundle: Path | None = None
    """The model. By default the shipped one."""
    time_limit: float | None = None
    """Seconds, after which the best push so far is taken."""
    providers: tuple[str, ...] = ("CPUExecutionProvider",)
    """onnxruntime's execution providers."""
    threads: int = 1
    """onnxruntime's threads."""
    seed: int = 0
    """Draws the search's samples."""
    json: bool = False
    """Print one JSON object."""

    def run(self) -> tuple[dict[str, Any], str]:
        require(
            len(self.files) == (1 if self.bag else 2),
            "Give two files, IMAGE and GOAL; or --bag BAG and one file, GOAL.",
        )
        from slotpush.planner import Planner

        planner = Planner.load(
            self.bundle,
            seed=self.seed,
            setup=self.setup,
            library=self.library,
            time_limit=self.time_limit,
            providers=self.providers,
            threads=self.threads,
        )
        image = self._image(planner)
        plan = planner.plan(image, self._goal(planner, self.files[-1]))
        lines = [f"{plan.status}: {plan.reason}"]
        if plan.push is not None:
            lines.append(
                "From ({:.4f}, {:.4f}) to ({:.4f}, {:.4f}), in metres in the table frame.".format(*plan.push)
            )
        return plan.to_json(), "\n".join(lines)

    def _image(self, planner: "Planner") -> "Image":
        from slotpush.core.camera.images import read_image

        if self.bag is None:
            return read_image(self.files[0], as_shown=planner.model.setup.calibration is None)

        from slotpush.core.camera.messages import check_camera_info
        from slotpush.workflows.bags import read_frame

        frame = read_frame(self.bag, self.topic)
        if frame.camera_info is not None:
            check_camera_info(frame.camera_info, planner.model.setup.calibration)
        return frame.image

    def _goal(self, planner: "Planner", path: Path) -> "Goal":
        from slotpush.core.camera.images import read_image

        if path.suffix.lower() in (".yaml", ".yml"):
            return planner.goal_from_file(path)
        image = read_image(path, as_shown=planner.model.setup.calibration is None)
        return planner.goal_from_image(image, self.position_tolerance, self.angle_tolerance)
