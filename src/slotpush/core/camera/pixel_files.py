"""Depth images and masks, as files."""

from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from slotpush.core.camera.image_headers import read_header
from slotpush.core.camera.images import MAX_FILE_BYTES, check_sides
from slotpush.core.errors import SlotpushError, require

NO_READING = 65535  # what some cameras write in place of 0
_RAW = "Save the camera's raw depth instead: millimetres in a 16-bit PNG, or metres in a float TIFF."


def read_depth(path: Path) -> np.ndarray:
    """H x W of uint16 millimetres or float metres, with 0 where the file has 65535 for no reading."""
    depth = _read(path) if path.suffix.lower() == ".npy" else _stored_pixels(path)
    require(depth.ndim in (2, 3) and depth.size, f"{path} holds an array of shape {depth.shape}. {_RAW}")
    if depth.ndim == 3:
        grey = depth.shape[2] <= 4 and all(
            np.array_equal(depth[..., 0], channel, equal_nan=True) for channel in depth.transpose(2, 0, 1)[:3]
        )
        require(
            grey, f"{path} has {depth.shape[2]} channels: it is a colour-mapped picture, not depth. {_RAW}"
        )
        depth = depth[..., 0]
    if depth.dtype.kind == "f":
        return np.where(np.isclose(depth, NO_READING / 1000), 0, depth).astype(np.float32)
    require(
        depth.dtype.itemsize > 1, f"{path} is a grey or colour-mapped picture of 8 bits, not depth. {_RAW}"
    )
    require(
        depth.dtype.kind in "iu" and depth.max() <= NO_READING,
        f"{path} holds {depth.dtype} values that are not millimetres. {_RAW}",
    )
    return np.where((depth < 0) | (depth == NO_READING), 0, depth).astype(np.uint16)


def read_masks(path: Path) -> np.ndarray:
    """K x H x W booleans as a .npy file; or a label image, with 0 for the table and a
    number for each object.
    """
    pixels = _read(path)
    if pixels.dtype == bool and pixels.ndim == 3:
        return pixels
    require(
        pixels.ndim == 2 and pixels.dtype.kind in "biu",
        f"{path} is neither K x H x W booleans nor a label image of one channel.",
    )
    labels = np.unique(pixels[pixels > 0])
    require(len(labels) <= 64, f"{path} has {len(labels)} labels. Save it without lossy compression.")
    return pixels == labels[:, None, None]


def _stored_pixels(path: Path) -> np.ndarray:
    """Through OpenCV, because Pillow stretches a PGM's values to 65535 and cuts 16-bit colour to 8."""
    require(path.is_file(), f"There is no image at {path}.")
    require(path.stat().st_size <= MAX_FILE_BYTES, f"{path} is over the limit of {MAX_FILE_BYTES:,} bytes.")
    data = np.fromfile(path, np.uint8)
    header = read_header(data.tobytes(), str(path))
    check_sides(header.width, header.height, str(path))
    try:
        pixels = cv2.imdecode(data, cv2.IMREAD_UNCHANGED)
    except cv2.error:
        pixels = None
    if pixels is None:
        raise SlotpushError(f"{path} is cut short, or is not an image that can be read. {_RAW}")
    return pixels


def _read(path: Path) -> np.ndarray:
    try:
        if path.suffix.lower() == ".npy":
            return np.load(path, mmap_mode="r")
        with Image.open(path) as image:
            check_sides(*image.size, str(path))
            return np.asarray(image)
    except SlotpushError:
        raise
    except (OSError, ValueError, EOFError, Image.DecompressionBombError) as error:
        raise SlotpushError(f"{path} cannot be read as an image or a .npy array ({error}).") from error
