"""`slotpush evaluate`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from slotpush.cli.options import TrialFlags


@dataclass(frozen=True, kw_only=True)
class Command(TrialFlags):
    """Score a planner over many episodes. Writes results.json and report.html."""

    episodes: int = 200
    """How many."""
    seed: int = 1_000_000
    """The first episode's seed; the rest count up. Published figures use the default, so tune on another."""
    planner: str | None = None
    """module:factory, to score your own planner. See docs/api.md."""
    out: Path | None = None
    """Folder for the results. By default a new one in runs/."""
    workers: int | None = None
    """Processes. By default one for each allowed CPU."""
    ray: str | None = None
    """HOST:PORT of a Ray cluster that shares this folder, to use in place of local processes."""
    json: bool = False
    """Print one JSON object."""

    def run(self) -> tuple[dict[str, Any], str]:
        from slotpush.workflows.evaluate.scoring import evaluate, headline

        results = evaluate(
            self.trial(self.planner), self.episodes, self.seed, self.out, self.workers, self.ray
        )
        return results, headline(results)
