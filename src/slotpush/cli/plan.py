"""`slotpush plan`."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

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
    facing: bool = False
    """For a goal image: prints must face as they do in it."""
    others: Literal["refused", "free"] = "refused"
    """Objects that a goal image lacks."""
    depth: Path | None = None
    """The image's depth: a 16-bit PNG of millimetres, or a .npy file."""
    masks: Path | None = None
    """The image's objects: a label image, or K x H x W booleans as a .npy file."""
    goal_depth: Path | None = None
    """The same for a goal image."""
    goal_masks: Path | None = None
    """The same for a goal image."""
    picture: Path | None = None
    """Draw what was seen, chosen or refused into this .png file."""
    setup: Path | None = None
    """A setup file. With a calibration, the images are the camera's raw frames."""
    library: Path | None = None
    """A library file, to name your own objects."""
    bundle: Path | None = None
    """The model: a bundle's folder, `everyday` or `compact`. The default is `everyday` with a calibration."""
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
        if self.picture:
            require(
                self.picture.suffix.lower() == ".png", f"--picture must name a .png file, not {self.picture}."
            )
            given = (*self.files, self.depth, self.masks, self.goal_depth, self.goal_masks)
            require(
                all(path.resolve() != self.picture.resolve() for path in given if path),
                f"--picture would overwrite {self.picture}, which is an input.",
            )
        from slotpush.core.camera.images import write_image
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
        plan = planner.plan(image, self._goal(planner, self.files[-1]), **_extras(self.depth, self.masks))
        if self.picture:
            write_image(self.picture, plan.draw())
        lines = [f"{plan.status}: {plan.reason}"]
        if plan.push is not None:
            lines.append(
                "From ({:.4f}, {:.4f}) to ({:.4f}, {:.4f}), in metres in the table frame.".format(*plan.push)
            )
        if plan.grasp is not None:
            lines.append("Grasp at ({:.4f}, {:.4f}), closing along a yaw of {:.3f} rad.".format(*plan.grasp))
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
            for_images = self.facing or self.others == "free" or self.goal_depth or self.goal_masks
            require(
                not for_images,
                "--facing, --others, --goal-depth and --goal-masks go with a goal image, not a goal file.",
            )
            return planner.goal_from_file(path)
        image = read_image(path, as_shown=planner.model.setup.calibration is None)
        return planner.goal_from_image(
            image,
            self.position_tolerance,
            self.angle_tolerance,
            facing=self.facing,
            others=self.others,
            **_extras(self.goal_depth, self.goal_masks),
        )


def _extras(depth: Path | None, masks: Path | None) -> dict[str, Any]:
    from slotpush.core.camera.pixel_files import read_depth, read_masks

    return {"depth": depth and read_depth(depth), "masks": masks and read_masks(masks)}
