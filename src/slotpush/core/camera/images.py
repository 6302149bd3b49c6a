"""Reading, checking and framing images."""

import struct
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from slotpush.core.errors import SlotpushError, require
from slotpush.core.formats.files import written_aside
from slotpush.core.workspace import Workspace

Image = NDArray[np.uint8]

SIDE_RANGE = (32, 8192)  # pixels
MAX_FILE_BYTES = 100_000_000
ASPECT_TOLERANCE = 0.02
DEPTH_MEND = "Give the camera's colour image."
_JPEG_FRAME_MARKERS = (0xC0, 0xC1, 0xC2)


def read_image(path: Path) -> Image:
    """Any common picture file as RGB, whether it is grey, has alpha or has 16 bits of colour."""
    require(path.is_file(), f"There is no image at {path}.")
    size = path.stat().st_size
    require(size <= MAX_FILE_BYTES, f"{path} is over the limit of {MAX_FILE_BYTES:,} bytes for an image.")
    return decode_image(np.fromfile(path, np.uint8), str(path))


def write_image(path: Path, image: Image) -> None:
    """RGB, as a PNG file."""
    with written_aside(path) as aside:
        aside.write_bytes(cv2.imencode(".png", image[..., ::-1])[1].tobytes())


def decode_image(data: np.ndarray, name: str) -> Image:
    _check_header(data.data, name)
    try:
        image = cv2.imdecode(data, cv2.IMREAD_COLOR)
    except cv2.error:
        image = None
    if image is None:
        raise SlotpushError(f"{name} is cut short, or is not an image that can be read. Use PNG or JPEG.")
    check_sides(image.shape[1], image.shape[0], name)
    return np.ascontiguousarray(image[..., ::-1], np.uint8)


def _check_header(data: memoryview, name: str) -> None:
    """A small PNG or JPEG can unpack to gigabytes, and OpenCV cannot tell its size without unpacking it."""
    if data[:4] == b"\x89PNG" and len(data) >= 26:
        width, height, bits, color_type = struct.unpack_from(">IIBB", data, 16)
        require((bits, color_type) != (16, 0), f"{name} is a depth image (16-bit grey). {DEPTH_MEND}")
        check_sides(width, height, name)
    at = 2 if data[:2] == b"\xff\xd8" else len(data)
    while at + 9 <= len(data) and data[at] == 0xFF:
        marker, length, _, height, width = struct.unpack_from(">BHBHH", data, at + 1)
        if marker in _JPEG_FRAME_MARKERS:
            check_sides(width, height, name)
            break
        at += 2 + length


def check_image(image: object, name: str = "The image") -> Image:
    wanted = "Give RGB as a numpy uint8 array, H x W x 3."
    if not isinstance(image, np.ndarray):
        raise SlotpushError(f"{name} is a {type(image).__name__}. {wanted}")
    require(image.dtype == np.uint8, f"{name} has type {image.dtype}. {wanted}")
    require(image.ndim == 3 and image.shape[2] == 3, f"{name} has shape {image.shape}. {wanted}")
    check_sides(image.shape[1], image.shape[0], name)
    return image


def check_sides(width: int, height: int, name: str) -> None:
    low, high = SIDE_RANGE
    fits = low <= min(height, width) and max(height, width) <= high
    require(fits, f"{name} is {width} x {height} pixels; each side must be {low} to {high}.")


def check_top_down(image: Image, workspace: Workspace, name: str = "The image") -> None:
    height, width = image.shape[:2]
    require(
        abs(width / height * workspace.height / workspace.width - 1) <= ASPECT_TOLERANCE,
        f"{name} is {width} x {height} pixels, which is not the shape of the {workspace.width} x "
        f"{workspace.height} m workspace. A top-down image spans exactly the workspace: crop it, or "
        "give a setup file, with a calibration if this is a camera's raw frame.",
    )


def to_square(image: np.ndarray, workspace: Workspace, span: float) -> np.ndarray:
    """Centre an image of the workspace, or a label map, in a square `span` metres wide, on its median."""
    if workspace.width == workspace.height == span:
        return image
    height, width = image.shape[:2]
    rows = round(height * (span / workspace.height - 1) / 2)
    columns = round(width * (span / workspace.width - 1) / 2)
    fill = np.atleast_1d(np.median(image[::4, ::4], axis=(0, 1))).tolist()
    return cv2.copyMakeBorder(image, rows, rows, columns, columns, cv2.BORDER_CONSTANT, value=fill)
