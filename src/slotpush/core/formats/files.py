"""Versioned files, written so that a crash never leaves half of one."""

import errno
import hashlib
import json
import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from slotpush.core.errors import SlotpushError, require

# The newest version of each format that this release reads and writes.
VERSIONS = {
    "run": 1,
    "dataset": 1,
    "stills": 2,
    "histories": 2,
    "memory": 1,
    "checkpoint": 3,
    "bundle": 3,
    "library": 1,
    "outlines": 1,
    "setup": 3,
    "goal": 2,
    "evaluation": 2,
    "calibration": 1,
    "recording": 1,
    "finetune": 1,
}
RUN_FILE = "run.json"
_ASIDE = ".partial"
DISK_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def stamp(kind: str) -> dict[str, Any]:
    """The two fields that open every file of this kind."""
    return {"format": f"slotpush-{kind}", "version": VERSIONS[kind]}


def check_stamp(fields: Mapping[str, Any], kind: str, path: Path) -> None:
    """Refuse a file of another format, or of a version that this release does not know."""
    found, version = fields.get("format"), fields.get("version")
    require(found == f"slotpush-{kind}", f"{path} is not a slotpush {kind}: its format is {found!r}.")
    if type(version) is not int or version < 1:
        raise SlotpushError(f"{path} gives {version!r} as its version. It must be a whole number from 1.")
    require(
        version <= VERSIONS[kind],
        f"{path} is a version {version} {kind}, newer than this slotpush reads "
        f"(version {VERSIONS[kind]}). Upgrade slotpush.",
    )


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


@contextmanager
def written_aside(path: Path) -> Iterator[Path]:
    """Yield a temporary name for a file or folder, and rename it to `path` if the block succeeds."""
    aside = path.with_name(f".{path.name}{_ASIDE}")
    _remove(aside)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield aside
        # Otherwise a power cut could leave the new name on an empty file.
        for file in filter(Path.is_file, (aside, *aside.glob("*"))):
            with file.open("rb+") as opened:
                os.fsync(opened.fileno())
        aside.replace(path)
    except OSError as error:
        if error.errno in DISK_FULL:
            raise SlotpushError(disk_full(error, path)) from error
        raise
    finally:
        _remove(aside)


def disk_full(error: OSError, path: object) -> str:
    return (
        f"The disk is full: {path} could not be written ({error.strerror}). "
        "Finished work is kept. Free some space, and run the same command again."
    )


def write_json(path: Path, content: Mapping[str, Any]) -> None:
    with written_aside(path) as aside:
        aside.write_text(json.dumps(content, indent=1, allow_nan=False) + "\n", encoding="utf-8")


def read_json(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(path.read_bytes())
    except ValueError as error:
        raise SlotpushError(f"{path} is damaged: it is not JSON ({error}).") from error
    require(isinstance(content, dict), f"{path} is damaged: it holds no JSON object.")
    return content


def sha256(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def claim_folder(folder: Path, command: str, config: Mapping[str, Any]) -> ExitStack:
    """Start a run in a new or empty folder, or accept a folder that holds this same run, to resume it.

    Other processes are then locked out until this one ends, or until a `with` block on the result does.
    """
    from slotpush.core.jobs.locks import LOCK_FILE, lock_folder  # the base install has no filelock

    wanted = json.loads(json.dumps({"command": command, **config}))
    record = folder / RUN_FILE
    mend = "Nothing was changed. Choose another --out."

    def check() -> None:
        if record.is_file():
            found = read_json(record)
            check_stamp(found, "run", record)
            changes = "; ".join(list(_differences(found.get("config"), wanted, "config"))[:4])
            require(not changes, f"{folder} holds a different run ({changes}). {mend}")
        elif folder.exists():
            require(folder.is_dir(), f"{folder} is a file, not a folder. {mend}")
            ours = all(entry.suffix == _ASIDE or entry.name == LOCK_FILE for entry in folder.iterdir())
            require(ours, f"{folder} holds files that are not from a `{command}` run. {mend}")

    check()  # before the lock, whose file would be a change
    lock = lock_folder(folder)
    try:
        check()
        if not record.is_file():
            write_json(record, {**stamp("run"), "config": wanted})
    except BaseException:
        lock.close()
        raise
    return lock


def require_claimed(folder: Path) -> None:
    """For a worker, which may be on another machine: make sure that it sees the run's own folder."""
    require(
        (folder / RUN_FILE).is_file(),
        f"A worker cannot see the run in {folder}. On a cluster, --out must be on shared storage.",
    )


def _differences(old: Any, new: Any, name: str) -> Iterator[str]:
    if isinstance(old, dict) and isinstance(new, dict):
        for key in new | old:
            yield from _differences(old.get(key), new.get(key), key)
            if key == "command" and old.get(key) != new.get(key):
                return
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for pair in zip(old, new, strict=True):
            yield from _differences(*pair, name)
    elif old != new:
        yield f"{name} was {old!r:.60}, now {new!r:.60}"
