"""The data set format: a folder of HDF5 shards, one row for each frame. docs/formats.md gives the keys."""

import io
import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from slotpush.core.errors import SlotpushError, require
from slotpush.core.formats.files import check_stamp, stamp, written_aside

NO_ID = -1  # an `aimed_id` that says nothing; the library's size instead means "not a library object"
_PER_FRAME = ("image", "truth/mask", "truth/height_map", "truth/footprints")  # a chunk each, to be read alone


def shard_path(folder: Path, index: int) -> Path:
    return folder / f"shard-{index:05d}.h5"


def write_shard(
    path: Path, frames: Sequence[Mapping[str, Any]], about: Mapping[str, Any], kind: str = "dataset"
) -> None:
    """`about` holds the split, the config, the library and the like; each is stored as JSON."""
    content = io.BytesIO()  # HDF5 does not recover from a write that fails, as on a full disk
    with h5py.File(content, "w") as file:
        file.attrs.update(stamp(kind))
        file.attrs.update({key: v if isinstance(v, str) else json.dumps(v) for key, v in about.items()})
        for key in frames[0]:
            rows = np.stack([frame[key] for frame in frames])
            chunks = (1, *rows.shape[1:]) if key in _PER_FRAME else rows.shape
            # A still's noise does not compress, and unpacking it would hold up training.
            packing = None if (kind, key) == ("stills", "image") else 2
            file.create_dataset(key, data=rows, chunks=chunks, compression=packing, track_times=False)
    with written_aside(path) as aside:
        aside.write_bytes(content.getbuffer())


@contextmanager
def open_shard(path: Path, kind: str = "dataset") -> Iterator[h5py.File]:
    try:
        with h5py.File(path, "r") as file:
            version = file.attrs.get("version")
            version = int(version) if isinstance(version, np.integer) else version
            check_stamp({"format": file.attrs.get("format"), "version": version}, kind, path)
            yield file
    except (OSError, KeyError, json.JSONDecodeError) as error:
        raise SlotpushError(
            f"{path} is damaged, or is not a slotpush {kind} ({error}). "
            "Delete it and run the command that collected it again, which writes only what is missing."
        ) from error


def format_of(path: Path) -> object:
    """None for a file that does not open."""
    with suppress(OSError), h5py.File(path, "r") as file:
        return file.attrs.get("format")
    return None


def find_shards(folder: Path) -> tuple[list[Path], dict[str, Any]]:
    """A data set's shards, each checked, and what the first says about the set."""
    require(
        folder.is_dir(), f"There is no data set at {folder}. Give the folder that `slotpush collect` wrote."
    )
    paths = sorted(folder.glob("*.h5"))
    require(
        paths,
        f"{folder} is not a slotpush dataset: it holds no .h5 shards. Make one with `slotpush collect`.",
    )
    for path in reversed(paths):
        with open_shard(path) as file:
            about = {
                key: json.loads(file.attrs[key])
                for key in ("config", "library", "workspace", "ranges", "shards")
            }
            about["split"] = file.attrs["split"]
    require(
        len(paths) == about["shards"],
        f"{folder} holds {len(paths)} shards, not {about['shards']}. Run the same `slotpush collect` again.",
    )
    return paths, about
