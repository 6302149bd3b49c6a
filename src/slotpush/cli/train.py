"""`slotpush train`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from slotpush.cli.options import Device, PresetName, Supervision
from slotpush.core.schedule import TrainConfig
from slotpush.workflows.presets import PRESETS


@dataclass(frozen=True)
class Command:
    """Train the world model on data sets. Running it again resumes. It also runs under torchrun."""

    data: tuple[Path, ...]
    """One or more folders from `slotpush collect`."""
    out: Path
    """Folder for the checkpoints, the pictures and TensorBoard's logs."""
    stills: Path | None = None
    """A folder from `slotpush collect --stills`, for the encoder. By default it learns from the frames."""
    preset: PresetName = "cpu"
    """Gives the steps and batch sizes."""
    slot_steps: int | None = None
    """Steps of each half of the encoder, in place of the preset's. 0 keeps the one from --init."""
    dynamics_steps: int | None = None
    """Steps of action attention and the transition, likewise."""
    supervision: Supervision = "masks"
    """Whether the simulator's masks may be used, or only pixels and pushes."""
    init: Path | None = None
    """A bundle or a finished training folder to start from."""
    device: Device = "auto"
    """auto takes CUDA where there is one."""
    seed: int = 0
    """Draws the first weights and the batches."""
    workers: int | None = None
    """Processes. By default one for each allowed CPU."""
    json: bool = False
    """Print one JSON object."""

    def run(self) -> tuple[dict[str, Any], str]:
        preset = PRESETS[self.preset]
        slots, glimpse, dynamics = (
            schedule if steps is None else schedule.lasting(steps)
            for schedule, steps in (
                (preset.slots, self.slot_steps),
                (preset.glimpse, self.slot_steps),
                (preset.dynamics, self.dynamics_steps),
            )
        )
        config = TrainConfig(slots, glimpse, dynamics, self.supervision, self.seed)

        from slotpush.world_model.training.stages import train

        weights = train(self.data, self.out, config, self.device, self.init, self.workers, self.stills)
        return {"checkpoint": str(weights)}, f"Wrote {weights}. Next: slotpush export {self.out} --out BUNDLE"
