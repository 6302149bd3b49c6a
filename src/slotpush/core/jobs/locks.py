"""One run to a folder. The operating system holds the lock, so it dies with its process."""

from contextlib import ExitStack
from pathlib import Path

from filelock import FileLock, Timeout

from slotpush.core.errors import SlotpushError

LOCK_FILE = ".lock"
_held: dict[Path, ExitStack] = {}


def lock_folder(folder: Path) -> ExitStack:
    """Hold the folder until this process ends, or until a `with` block on the result does."""
    key = folder.resolve()
    # The folder may have been deleted and made anew since this process last locked it.
    _held.pop(key, ExitStack()).close()
    key.mkdir(parents=True, exist_ok=True)
    held = ExitStack()
    try:
        held.enter_context(FileLock(key / LOCK_FILE, timeout=0, thread_local=False))
    except Timeout as error:
        raise SlotpushError(
            f"Another run is using {folder}. Nothing was changed. Wait for it, or choose another --out."
        ) from error
    _held[key] = held
    return held
