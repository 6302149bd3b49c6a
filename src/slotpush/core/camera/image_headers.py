"""What a picture file says of itself. A few kilobytes can unpack to gigabytes, so this is read first."""

import io
import struct
from typing import Any, NamedTuple

import PIL.Image

from slotpush.core.errors import SlotpushError

# Pillow's names for the kinds that OpenCV decodes.
_KINDS = ("PNG", "JPEG", "TIFF", "BMP", "WEBP", "GIF", "AVIF", "JPEG2000", "PPM", "SUN")
_ORIENTATION = 274  # the EXIF tag
_DAMAGE = (OSError, SyntaxError, ValueError, RuntimeError, struct.error)


class Header(NamedTuple):
    """The sides are those of the stored pixels."""

    kind: str
    width: int
    height: int
    depth: bool  # one channel of more than 8 bits
    orientation: int  # EXIF's, where 1 says that a viewer shows the pixels as they are stored


def read_header(data: bytes, name: str) -> Header:
    PIL.Image.init()
    # `PIL.Image.open` refuses a huge image without telling its sides, so go to the kind's own reader.
    readers: dict[str, Any] = PIL.Image.OPEN
    kind = next((kind for kind in _KINDS if kind in readers and readers[kind][1](data[:16])), None)
    if kind is None:
        raise unreadable(name)
    try:
        image = readers[kind][0](io.BytesIO(data), "")
    except PIL.Image.DecompressionBombError as error:
        raise SlotpushError(f"{name} is too large a {kind} image. Save it smaller. {error}") from error
    except _DAMAGE as error:
        raise unreadable(name) from error
    width, height = (image.tag_v2[256], image.tag_v2[257]) if kind == "TIFF" else image.size
    return Header(kind, width, height, image.mode[0] in "IF", _orientation(image))


def _orientation(image: PIL.Image.Image) -> int:
    try:
        # The base class's method: PNG's own would decode the pixels, to look for tags behind them.
        found = PIL.Image.Image.getexif(image).get(_ORIENTATION, 1)
    except _DAMAGE:  # the pixels are none the worse for broken tags
        return 1
    return found if found in range(1, 9) else 1


def unreadable(name: str) -> SlotpushError:
    return SlotpushError(f"{name} is cut short, or is not an image that can be read. Use PNG or JPEG.")
