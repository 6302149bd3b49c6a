"""`slotpush pipeline`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from slotpush.cli.options import Device, PresetName, Supervision, text


@dataclass(frozen=True)
class Command:
    """Collect, train, export and evaluate. Leaves OUT/bundle. Running it again resumes."""

    out: Path
    """Folder for everything."""
    preset: PresetName = "cpu"
    """How much to collect and train. `shipped` and `gpu` leave OUT/everyday too."""
    init: Path | None = None
    """A bundle to start from. Its transition takes the place of the preset's pushes."""
    seed: int = 0
    """Draws the data, the first weights and the batches."""
    supervision: Supervision = "masks"
    """Whether the simulator's masks may be used, or only pixels and pushes."""
    device: Device = "auto"
    """auto takes CUDA where there is one."""
    library: Path | None = None
    """A library file of your own objects."""
    setup: Path | None = None
    """A setup file: workspace, pusher and camera."""
    workers: int | None = None
    """Processes. By default one for each allowed CPU."""
    ray: str | None = None
    """HOST:PORT of a Ray cluster that shares this folder, for collection and evaluation."""
    json: bool = False
    """Print one JSON object."""

    def run(self) -> tuple[dict[str, Any], str]:
        from slotpush.workflows.evaluate.scoring import headline
        from slotpush.workflows.pipeline import pipeline

        result = pipeline(
            self.preset,
            self.seed,
            self.out,
            self.supervision,
            self.device,
            text(self.library),
            text(self.setup),
            self.workers,
            self.ray,
            self.init,
        )
        return result, f"The bundle is {result['bundle']}.\n{headline(result['evaluation'])}"
