"""A camera's frame as files: a PNG, and beside it the depth if there is one."""

import sys
from pathlib import Path

import cv2
import numpy as np

from slotpush.core.camera.images import check_image, read_image, write_image
from slotpush.core.errors import SlotpushError, require
from slotpush.core.formats.files import written_aside
from slotpush.robot import Frame, open_camera
from slotpush.robot.blocking import read_frame
from slotpush.robot.watchdog import Watchdog
from slotpush.workflows.run.closing import opened

MAX_EXTRA = 9


def depth_path(image_path: Path) -> Path:
    return image_path.with_suffix(".depth.png")


def take_snapshots(setup_file: Path, path: Path, extra: int) -> Frame:
    """`extra` frames come first, so that a board can stay where the last one shows it."""
    require(path.suffix.lower() == ".png", f"A snapshot is a PNG file, so {path} must end in .png.")
    require(0 <= extra <= MAX_EXTRA, f"--extra is 0 to {MAX_EXTRA}, not {extra}.")
    prompts = {
        path.with_stem(f"{path.stem}-{n}"): f"{n} of {extra}: lay the board somewhere new, wholly in view"
        for n in range(1, extra + 1)
    }
    prompts[path] = "Last: tape the board at the workspace's centre"
    with opened(open_camera(setup_file), "camera") as camera, Watchdog(None) as watchdog:
        # A simulated table has nobody to arrange its objects for a goal picture.
        source = getattr(camera, "arranged_view", camera)
        for file, prompt in prompts.items():
            if extra:
                print(f"{prompt}, and press Enter.", end=" ", file=sys.stderr, flush=True)
                require(sys.stdin.readline(), "The input ended. --extra needs a person at the terminal.")
            frame = read_frame(source, watchdog)
            _write_snapshot(file, frame)
    return frame


def _write_snapshot(path: Path, frame: Frame) -> None:
    write_image(path, check_image(frame.image, "The camera's image"))
    if frame.depth is None:
        depth_path(path).unlink(missing_ok=True)  # it would belong to an older picture
    else:
        with written_aside(depth_path(path)) as aside:
            aside.write_bytes(cv2.imencode(".png", _millimetres(frame.depth))[1].tobytes())


def read_snapshot(path: Path) -> Frame:
    require(
        path.exists(), f"There is no goal at {path}. Arrange the objects, and run `slotpush snapshot {path}`."
    )
    image, beside = read_image(path), depth_path(path)
    if not beside.is_file():
        return Frame(image)
    data = np.fromfile(beside, np.uint8)
    depth = cv2.imdecode(data, cv2.IMREAD_UNCHANGED) if len(data) else None
    if depth is None or depth.dtype != np.uint16 or depth.shape != image.shape[:2]:
        raise SlotpushError(f"{beside} is no 16-bit depth image of {path}. Delete it, or take both again.")
    return Frame(image, depth)


def _millimetres(depth: np.ndarray) -> np.ndarray:
    if depth.dtype == np.uint16:
        return depth
    return np.where((depth > 0) & (depth < 65), 1000 * depth, 0).round().astype(np.uint16)
