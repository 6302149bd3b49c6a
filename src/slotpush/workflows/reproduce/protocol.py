"""The settings of a reproduction. They need no torch, so the command can show them as its defaults."""

from dataclasses import dataclass

from slotpush.core.errors import require
from slotpush.core.schedule import Schedule

HORIZONS = (1, 5, 10)
EPISODE_STEPS = 100
BATCH_SIZE = 128
LEARNING_RATE = 5e-3  # the best of 1.5e-3, 5e-3 and 1e-2 for `howm`


@dataclass(frozen=True)
class Protocol:
    """Everything that all models and library sizes of one run share. The data follow the paper."""

    env: str = "shapes"
    seed: int = 0
    scene_size: int = 5
    train_scenes: int | None = None
    test_scenes: int | None = None
    episodes: int = 1000
    eval_episodes: int = 10_000
    slot_steps: int = 400
    steps: int = 1500
    width: int = 64

    def __post_init__(self) -> None:
        least = {"seed": 0, "episodes": 1, "eval_episodes": 2, "slot_steps": 1, "steps": 1, "width": 2}
        for name, bound in least.items():
            value = getattr(self, name)
            require(value >= bound, f"--{name.replace('_', '-')} must be at least {bound}, not {value}.")

    @property
    def slot_schedule(self) -> Schedule:
        return Schedule(self.slot_steps, batch_size=16, learning_rate=1e-2)

    @property
    def slot_attention_schedule(self) -> Schedule:
        """It learns far more slowly than our slots, and gets twenty times their steps."""
        return Schedule(20 * self.slot_steps, batch_size=16, learning_rate=4e-3)

    @property
    def schedule(self) -> Schedule:
        return Schedule(self.steps, BATCH_SIZE, LEARNING_RATE, checkpoint_every=250)
