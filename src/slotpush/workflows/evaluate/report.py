"""An evaluation as one HTML page that needs no other file."""

from collections.abc import Iterable, Mapping, Sequence
from html import escape
from pathlib import Path
from string import Template
from typing import Any

import numpy as np

from slotpush.core.formats.files import written_aside

HARMS = {"landings": "Landings", "toppled": "Toppled objects", "keep_out_entries": "Keep-out entries"}
_SPREADS = {
    "pushes_when_solved": "Pushes, in solved episodes",
    "position_error_mm": "Final position error of the worst object (mm)",
    "angle_error_deg": "Final angle error of the worst object (°)",
    "decision_ms": "Image to decision (ms)",
}
_SETTINGS = ("task", "split", "objects", "look", "robot", "library", "setup", "goal", "bundle", "planner")


def write_report(
    path: Path,
    results: Mapping[str, Any],
    rows: Sequence[Mapping[str, Any]],
    replays: Mapping[int, list[str]],
) -> None:
    total, first = results["episodes"], results["seed"]
    rates = [
        (
            label,
            f"{results[count]} of {total}",
            f"{results[f'{key}_rate']:.1%}",
            "{:.1%} to {:.1%}".format(*results[f"{key}_interval"]),
        )
        for label, count, key in (
            ("Solved", "successes", "success"),
            ("False claims", "false_claims", "false_claim"),
        )
    ]
    rates += [
        (label, f"{results[key]} in {results['strokes']} strokes", "", "") for key, label in HARMS.items()
    ]
    spreads = [(label, *results[key].values()) for key, label in _SPREADS.items() if results[key]]
    settings = [f"{key}: {results[key]}" for key in _SETTINGS if results[key] is not None]
    columns = ("seed", "outcome", "pushes", "blocked", "position_error_mm", "angle_error_deg")
    page = Template(Path(__file__).with_name("report.html").read_text(encoding="utf-8")).substitute(
        title=escape(f"{results['task']} on {results['split']}: {results['success_rate']:.1%} solved"),
        settings=escape(" · ".join([*settings, f"seeds {first} to {first + total - 1}"])),
        rates=_table(("", "Episodes", "Rate", "95% Wilson interval"), rates),
        spreads=_table(("", "Mean", "Median", "95th percentile"), spreads),
        pushes=_histogram([row["pushes"] for row in rows if row["outcome"] == "success"]),
        failures=_table(("Cause", "Episodes"), results["failures"].items())
        if results["failures"]
        else "<p>None.</p>",
        replays="".join(_replay(row, replays[row["seed"]]) for row in rows if row["seed"] in replays),
        episodes=_table(
            ("Seed", "Outcome", "Pushes", "Blocked", "Error (mm)", "Error (°)", "Objects"),
            [(*(row[key] for key in columns), ", ".join(row["objects"])) for row in rows],
        ),
    )
    with written_aside(path) as aside:
        aside.write_text(page, encoding="utf-8")


def _table(head: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    def line(tag: str, cells: Sequence[object]) -> str:
        return (
            "<tr>" + "".join(f"<{tag}>{escape('' if c is None else str(c))}</{tag}>" for c in cells) + "</tr>"
        )

    return f"<table>{line('th', head)}{''.join(line('td', row) for row in rows)}</table>"


def _histogram(pushes: Sequence[int]) -> str:
    if not pushes:
        return "<p>No episode was solved.</p>"
    counts = np.bincount(pushes)
    bars = "".join(
        f'<div title="{count} episodes took {n} pushes"><i style="height:{80 * count // counts.max()}px"></i>'
        f"{n if n % (1 + len(counts) // 25) == 0 else '&nbsp;'}</div>"
        for n, count in enumerate(counts)
    )
    return f'<div class="bars">{bars}</div>'


def _replay(row: Mapping[str, Any], images: Sequence[str]) -> str:
    goal, *looks = (f'src="data:image/jpeg;base64,{image}"' for image in images)
    frames = "".join(
        f'<img alt="After {n} pushes" {look}{" hidden" * (n < len(looks) - 1)}>'
        for n, look in enumerate(looks)
    )
    last = len(looks) - 1
    return (
        f"<figure><figcaption><b>Seed {row['seed']}: {escape(row['outcome'])}.</b> "
        f"{escape(row['reason'])}</figcaption>"
        f'<span class="looks">{frames}</span> <img alt="Goal" title="Goal" {goal}>'
        f'<p><button>Play</button> <input type="range" aria-label="Push" max="{last}" value="{last}"> '
        f"after <output>{last}</output> pushes</p></figure>"
    )
