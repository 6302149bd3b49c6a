"""How much the pipeline collects and trains. Presets count steps, never seconds."""

from dataclasses import dataclass
from typing import Any

from slotpush.core.schedule import EncoderConfig, Schedule

_SCENES = {"generated": 1.0, "episode_pushes": 1}
# Kinds of data, as changes to CollectConfig's defaults.
SOURCES: dict[str, dict[str, Any]] = {
    "random": {},
    "randomized": {"look": "randomized", "episode_pushes": 1},
    "fine": {"generated": 1.0, "fine": True},
    "planned": {},  # the last round's planner chooses the pushes
    "oblique": _SCENES | {"generated": 0.9, "hardware": True},
    "hardware": _SCENES | {"generated": 0.8, "hardware": True, "look": "randomized"},
    "large": _SCENES | {"large": True},
    "large-oblique": _SCENES | {"large": True, "hardware": True},
    "large-randomized": _SCENES | {"large": True, "hardware": True, "look": "randomized"},
}


@dataclass(frozen=True)
class Round:
    """Collect, then train on the data so far, from the last round's weights."""

    slots: Schedule | None
    dynamics: Schedule | None
    pushes: dict[str, int]  # for each of SOURCES
    afresh: bool = False  # leave out the earlier rounds' data from here on


@dataclass(frozen=True)
class Solids:
    """What follows the rounds, which give a flat model. Each stage starts from the last one's weights."""

    stills: int
    encoder: EncoderConfig
    histories: int
    codes: Schedule  # its batch counts objects, each with a whole history
    everyday: EncoderConfig


@dataclass(frozen=True)
class Preset:
    rounds: tuple[Round, ...]
    episodes: int  # of `place`, to evaluate the result
    solids: Solids | None = None


def slot_schedule(steps: int, batch_size: int = 12, learning_rate: float = 2e-3) -> Schedule | None:
    return (
        Schedule(steps, batch_size, learning_rate, checkpoint_every=min(steps // 2 + 1, 500))
        if steps
        else None
    )


def dynamics_schedule(steps: int, batch_size: int = 256, learning_rate: float = 3e-3) -> Schedule | None:
    return (
        Schedule(steps, batch_size, learning_rate, checkpoint_every=min(steps // 2 + 1, 2000))
        if steps
        else None
    )


def _encoder_schedule(steps: int, batch_size: int, learning_rate: float) -> Schedule:
    return Schedule(steps, batch_size, learning_rate, weight_decay=0.05, checkpoint_every=250)


_FIRST = Round(slot_schedule(4000), dynamics_schedule(10_000), {"random": 16_000})

PRESETS = {
    "debug": Preset((Round(slot_schedule(150, 8), dynamics_schedule(200, 64), {"random": 600}),), episodes=2),
    "cpu": Preset((_FIRST,), episodes=200),
    "shipped": Preset(
        (
            _FIRST,
            Round(
                slot_schedule(30_000),
                dynamics_schedule(32_000),
                {"random": 16_000, "randomized": 6000, "fine": 4000, "planned": 8000},
            ),
            Round(
                slot_schedule(20_000, 12, 1.2e-3),
                None,
                {"random": 3000, "randomized": 1500, "oblique": 1500, "hardware": 2000},
                afresh=True,
            ),
            Round(
                slot_schedule(14_000, 12, 1e-3),
                None,
                {"large": 1000, "large-oblique": 500, "large-randomized": 500},
            ),
        ),
        episodes=200,
        solids=Solids(
            14_000,
            EncoderConfig(_encoder_schedule(11_000, 12, 1.2e-3), _encoder_schedule(9500, 48, 1.3e-3)),
            7000,
            Schedule(13_000, 96, 7e-3),
            EncoderConfig(_encoder_schedule(3500, 12, 1e-3), None, backbone=True, shards=45),
        ),
    ),
    "gpu": Preset(
        (
            Round(
                slot_schedule(30_000, 96),
                dynamics_schedule(60_000, 2048),
                {"random": 200_000, "randomized": 40_000, "fine": 25_000},
            ),
            Round(None, dynamics_schedule(100_000, 2048), {"planned": 100_000}),
        ),
        episodes=200,
        solids=Solids(
            200_000,
            EncoderConfig(_encoder_schedule(100_000, 32, 2e-3), _encoder_schedule(150_000, 128, 2.5e-3)),
            100_000,
            Schedule(60_000, 1024, 5e-3),
            EncoderConfig(_encoder_schedule(40_000, 32, 8e-4), None, backbone=True, shards=600),
        ),
    ),
}
