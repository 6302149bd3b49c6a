"""A picture of each decision of a run, and a page that shows them in order."""

import time
import traceback
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from html import escape
from pathlib import Path
from string import Template
from types import TracebackType

import numpy as np

from slotpush.core.camera.images import write_image
from slotpush.core.errors import SlotpushError, require
from slotpush.core.formats.files import written_aside
from slotpush.planner import Code, Plan
from slotpush.robot import Frame
from slotpush.workflows.run.inputs import Inputs

UNFINISHED = "unfinished", "The run is still going on, or its process was killed."
# One frame cannot show these, so the command that repeats the decision may answer otherwise.
FROM_HISTORY = (Code.STALE_FRAME, Code.CAMERA_MOVED, Code.COUNT_CHANGED)


class Report:
    """The page is rewritten after each decision, so it outlives even a process that is killed.

    As a context, it also notes the exception that ends a run.
    """

    def __init__(self, folder: Path, inputs: Inputs) -> None:
        free = not folder.exists() or (folder.is_dir() and not any(folder.iterdir()))
        require(free, f"{folder} is not an empty folder. Nothing was changed. Choose another --out.")
        self.page, self.pushes, self.inputs = folder / "report.html", 0, inputs
        self.repeat: str | None = None  # the command that repeats the last decision, if that was a refusal
        self._began, self._figures = time.monotonic(), list[str]()
        self._frame: Frame | None = None
        self._last: Plan | None = None

    def __enter__(self) -> "Report":
        self._write(*UNFINISHED)  # a folder that cannot be written is found before anything moves
        return self

    def __exit__(self, kind: object, error: BaseException | None, _: TracebackType | None) -> None:
        if isinstance(error, Exception):
            self.end("failed", str(error), "".join(traceback.format_exception(error)))
        elif error is not None:
            self.end("interrupted", "The run was interrupted.")

    def saw(self, frame: Frame, _: Plan) -> None:
        self._frame = frame

    def add(self, plan: Plan) -> None:
        """`plan` was made on the frame that the report saw last."""
        if plan is self._last:
            return
        self._last, self.repeat, number = plan, None, len(self._figures) + 1
        self.pushes += plan.push is not None
        picture, caption = self.page.with_name(f"{number:03d}.png"), escape(plan.reason)
        if plan.errors is not None:
            distance, angle = plan.errors.max(0)
            caption += f" The largest errors are {distance * 1000:.0f} mm and {np.degrees(angle):.0f}°."
        with self._sparing_the_run():
            write_image(picture, plan.draw())
            if plan.status == "refused" and self._frame is not None:
                self.repeat = self.inputs.keep(self._frame, picture.with_name(f"{number:03d}-refusal"))
                caption += f" To repeat it:<code>{escape(self.repeat)}</code>"
                caption += "This refusal also rests on earlier frames." * (plan.code in FROM_HISTORY)
            self._figures.append(
                f'<figure><img src="{picture.name}" alt="Decision {number}" loading="lazy"><figcaption>'
                f"<b>{time.monotonic() - self._began:.0f} s, {plan.code.value}.</b> {caption}"
                "</figcaption></figure>"
            )
            self._write(*UNFINISHED)

    def end(self, status: str, reason: str, details: str = "") -> None:
        with self._sparing_the_run():
            self._write(status, reason, details)

    def _write(self, status: str, reason: str, details: str = "") -> None:
        template = Template(Path(__file__).with_name("report.html").read_text(encoding="utf-8"))
        words = {"status": escape(status), "reason": escape(reason), "details": escape(details)}
        with written_aside(self.page) as aside:
            aside.write_text(template.substitute(words, figures="\n".join(self._figures)), encoding="utf-8")

    @contextmanager
    def _sparing_the_run(self) -> Iterator[None]:
        """A full disk neither ends a run nor hides the error that did."""
        try:
            yield
        except (SlotpushError, OSError) as error:
            warnings.warn(f"{self.page} is not up to date: {error.__cause__ or error}", stacklevel=1)
