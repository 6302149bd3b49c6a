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

    slots: Schedule | None
    dynamics: Schedule | None
    supervision: str = "masks"
    seed: int = 0

    def __post_init__(self) -> None:
        require_choice("supervision", self.supervision, SUPERVISIONS)
        require(self.seed >= 0, f"The seed must be zero or more, not {self.seed}.")
        require(self.slots or self.dynamics, "There is nothing to train: both parts have zero steps.")


@dataclass(frozen=True)
class EncoderConfig:
    """The encoder for solid objects. A part with no schedule keeps the weights that it starts with."""

    slots: Schedule | None
    glimpse: Schedule | None
    backbone: bool = False  # add the frozen pretrained backbone
    # Learn from only this many, since the backbone's features take long to work out.
    shards: int | None = None
    seed: int = 0
