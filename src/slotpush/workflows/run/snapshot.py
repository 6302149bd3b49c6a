"""A camera's frame as files: a PNG, and beside it the depth if there is one."""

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


def depth_path(image_path: Path) -> Path:
    return image_path.with_suffix(".depth.png")


def take_snapshot(setup_file: Path, path: Path) -> Frame:
    require(path.suffix.lower() == ".png", f"A snapshot is a PNG file, so {path} must end in .png.")
    with opened(open_camera(setup_file), "camera") as camera, Watchdog(None) as watchdog:
        frame = read_frame(camera, watchdog)
    write_image(path, check_image(frame.image, "The camera's image"))
    if frame.depth is None:
        depth_path(path).unlink(missing_ok=True)  # it would belong to an older picture
    else:
        with written_aside(depth_path(path)) as aside:
            aside.write_bytes(cv2.imencode(".png", _millimetres(frame.depth))[1].tobytes())
    return frame


def read_snapshot(path: Path) -> Frame:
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
