"""How the tabletop model trains. It is here, and not beside the trainer, so that presets need no torch."""

from dataclasses import dataclass, replace

from slotpush.core.errors import require, require_choice

SUPERVISIONS = ("masks", "none")


@dataclass(frozen=True)
class Schedule:
    steps: int
    batch_size: int
    learning_rate: float
    weight_decay: float = 0.01
    checkpoint_every: int = 500

    def __post_init__(self) -> None:
        for name in ("steps", "batch_size", "learning_rate", "checkpoint_every"):
            require(getattr(self, name) > 0, f"{name} must be above zero, not {getattr(self, name)}.")

    def lasting(self, steps: int) -> "Schedule | None":
        return replace(self, steps=steps) if steps else None


@dataclass(frozen=True)
class TrainConfig:
    """A part with no schedule keeps the weights that it starts with."""

    slots: Schedule | None = None
    glimpse: Schedule | None = None
    dynamics: Schedule | None = None
    supervision: str = "masks"
    seed: int = 0
    backbone: bool = False  # add the frozen pretrained backbone
    most_stills: int | None = None  # since the backbone's features take long to work out

    def __post_init__(self) -> None:
        require_choice("supervision", self.supervision, SUPERVISIONS)
        require(self.seed >= 0, f"The seed must be zero or more, not {self.seed}.")
        require(self.parts, "There is nothing to train: every part has zero steps.")

    @property
    def parts(self) -> list[str]:
        """Those that train, the slowest first."""
        return [part for part in ("glimpse", "slots", "dynamics") if getattr(self, part)]
