"""A picture of each decision of a run, and a page that shows them in order."""

import time
from html import escape
from pathlib import Path
from string import Template

import numpy as np

from slotpush.core.camera.images import write_image
from slotpush.core.errors import require
from slotpush.core.formats.files import written_aside
from slotpush.planner import Plan


class Report:
    def __init__(self, folder: Path) -> None:
        free = not folder.exists() or (folder.is_dir() and not any(folder.iterdir()))
        require(free, f"{folder} is not an empty folder. Nothing was changed. Choose another --out.")
        self.page, self.pushes = folder / "report.html", 0
        self._began, self._figures = time.monotonic(), list[str]()
        self._last: Plan | None = None

    def add(self, plan: Plan) -> None:
        if plan is self._last:
            return
        self._last, name = plan, f"{len(self._figures) + 1:03d}.png"
        self.pushes += plan.push is not None
        write_image(self.page.with_name(name), plan.draw())
        caption = plan.reason
        if plan.errors is not None:
            distance, angle = plan.errors.max(0)
            caption += f" The largest errors are {distance * 1000:.0f} mm and {np.degrees(angle):.0f}°."
        self._figures.append(
            f'<figure><img src="{name}" alt="Decision {len(self._figures) + 1}" loading="lazy"><figcaption>'
            f"<b>{time.monotonic() - self._began:.0f} s, {plan.code.value}.</b> {escape(caption)}"
            "</figcaption></figure>"
        )

    def write(self, status: str, reason: str) -> None:
        template = Template(Path(__file__).with_name("report.html").read_text(encoding="utf-8"))
        text = template.substitute(
            status=escape(status), reason=escape(reason), figures="\n".join(self._figures)
        )
        with written_aside(self.page) as aside:
            aside.write_text(text, encoding="utf-8")
