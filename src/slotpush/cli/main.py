"""Parse the command line, run one subcommand, and turn a user's mistake into a message."""

import importlib
import json
import os
import signal
import sys
import traceback
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

import tyro

from slotpush import SlotpushError, __version__
from slotpush.core.formats.files import DISK_FULL, disk_full
from slotpush.core.jobs.interrupts import handled

# Each module has a dataclass `Command`, whose fields are its flags and whose `run` returns a JSON
# object and the same for people. Heavy imports happen inside `run`, so `--help` is instant.
COMMANDS = (
    "demo",
    "plan",
    "init",
    "calibrate",
    "snapshot",
    "run",
    "evaluate",
    "pipeline",
    "collect",
    "train",
    "export",
    "inspect",
    "reproduce",
    "library",
    "replay",
    "finetune",
)
WITH_DRIVERS = ("run", "snapshot", "calibrate")  # a driver may raise anything
RESUMABLE = ("evaluate", "pipeline", "collect", "train", "reproduce", "finetune")
EXTRAS = {
    "arm": ("mink", "mujoco"),
    "bags": ("rosbags",),
    "lerobot": ("draccus", "lerobot", "scservo_sdk"),
    "ray": ("ray",),
    "realsense": ("pyrealsense2",),
    "sim": ("gymnasium", "h5py", "imageio", "matplotlib", "pybullet", "skimage", "trimesh", "yourdfpy"),
    "train": ("h5py", "matplotlib", "onnxscript", "tensorboard", "torch"),
    "view": ("aiohttp",),
}


class _Terminated(KeyboardInterrupt):
    """SIGTERM, which unwinds as Ctrl-C does."""


def main(argv: list[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else argv
    if argv == ["--version"]:
        print(f"slotpush {__version__}")
        return 0
    names = argv[:1] if argv and argv[0] in COMMANDS else COMMANDS
    commands = {name: importlib.import_module(f"slotpush.cli.{name}").Command for name in names}
    try:
        command = tyro.extras.subcommand_cli_from_dict(
            commands,
            prog="slotpush",
            description="Push objects into a goal arrangement from camera images.",
            args=argv,
            config=(tyro.conf.FlagCreatePairsOff,),
        )
        with _stdout_to_stderr(), warnings.catch_warnings(), handled(_terminate, (signal.SIGTERM,)):
            warnings.showwarning = _show_warning
            result, text = command.run()
    except Exception as error:
        if (message := _explain(error, argv[0])) is None:
            raise
        print(f"slotpush: {message}", file=sys.stderr)
        return 2
    except KeyboardInterrupt as stop:
        resumes = " Finished work is kept; the same command resumes it." * (argv[0] in RESUMABLE)
        print(f"slotpush: interrupted.{resumes}", file=sys.stderr)
        return 128 + (signal.SIGTERM if isinstance(stop, _Terminated) else signal.SIGINT)
    # Under torchrun every rank has the same result.
    if "TORCHELASTIC_RUN_ID" not in os.environ or os.environ.get("RANK") == "0":
        print(json.dumps(result, allow_nan=False) if command.json else text)
    return 2 if result.get("status") == "refused" else 0


def _terminate(*_: object) -> NoReturn:
    raise _Terminated


def _show_warning(message: Warning | str, *_: object, **__: object) -> None:
    print("slotpush: warning:", *str(message).split(), file=sys.stderr)


def _explain(error: Exception, command: str) -> str | None:
    """The message for an error that a user can mend, or None for a fault of our own."""
    if isinstance(error, OSError) and error.errno in DISK_FULL:
        return disk_full(error, error.filename or "a file")
    if isinstance(error, SlotpushError | OSError):
        return str(error)
    missing = (error.name or "").partition(".")[0] if isinstance(error, ModuleNotFoundError) else ""
    if extras := [extra for extra, modules in EXTRAS.items() if missing in modules]:
        extra = "train" if "train" in extras and command in ("train", "export") else extras[0]
        return (
            f"`{command}` needs {missing}, which comes with the [{extra}] extra. "
            f'In the slotpush checkout, run: pip install ".[{extra}]"'
        )
    if command in WITH_DRIVERS:
        place = traceback.extract_tb(error.__traceback__)[-1]
        return f"{type(error).__name__}: {error} ({place.filename}, line {place.lineno})"
    return None


@contextmanager
def _stdout_to_stderr() -> Iterator[None]:
    """Keep stdout for the result. Libraries print from C and from workers, so swap the descriptor."""
    sys.stdout.flush()
    saved = os.dup(1)
    os.dup2(2, 1)
    try:
        yield
    finally:
        sys.stdout.flush()
        os.dup2(saved, 1)
        os.close(saved)
