"""The memory format: for each object that was pushed, its slot and its last pushes."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from slotpush.core.errors import SlotpushError, require
from slotpush.core.formats.files import check_stamp, read_json, stamp, write_json

MOST_OBJECTS = 200  # those that were seen longest ago go first
MOST_PUSHES = 40  # of one object; earlier ones have all but faded

Remembered = tuple[np.ndarray, np.ndarray]  # a slot (D,), and pushes (P, 8)


def write_memory(path: Path, objects: Sequence[Remembered]) -> None:
    entries = [
        {"slot": slot.astype(float).round(6).tolist(), "pushes": pushes.round(6).tolist()}
        for slot, pushes in objects
    ]
    write_json(path, {**stamp("memory"), "objects": entries})


def read_memory(path: Path, slot_size: int) -> list[Remembered]:
    require(path.is_file(), f"There is no memory at {path}. Give a file that `save_memory` wrote.")
    check_stamp(fields := read_json(path), "memory", path)
    try:
        objects = [
            (np.array(entry["slot"], np.float32), np.array(entry["pushes"], float))
            for entry in fields["objects"]
        ]
    except (KeyError, TypeError, ValueError) as error:
        raise SlotpushError(
            f"{path} is damaged: it needs `objects`, each with a `slot` and `pushes`."
        ) from error
    require(len(objects) <= MOST_OBJECTS, f"{path} holds more than the limit of {MOST_OBJECTS} objects.")
    for number, (slot, pushes) in enumerate(objects, 1):
        fits = slot.shape == (slot_size,) and pushes.shape[1:] == (8,) and len(pushes) <= MOST_PUSHES
        require(
            fits and np.isfinite(slot).all() and np.isfinite(pushes).all(),
            f"{path} is damaged: object {number} needs a slot of {slot_size} numbers, and 1 to {MOST_PUSHES} "
            "pushes of 8.",
        )
    return objects
