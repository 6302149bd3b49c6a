"""Depth images and masks, as files."""

from pathlib import Path

import numpy as np
from PIL import Image

from slotpush.core.camera.images import check_sides
from slotpush.core.errors import SlotpushError, require


def read_depth(path: Path) -> np.ndarray:
    """A 16-bit PNG of millimetres, a float TIFF of metres, or either as a .npy file."""
    return _read(path)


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
