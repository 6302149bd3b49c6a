"""How much the pipeline collects and trains. Presets differ only in size, and count steps, never seconds."""

from dataclasses import dataclass

from slotpush.core.schedule import Schedule


@dataclass(frozen=True)
class Preset:
    """The encoder trains beside the transition, then the contacts and physics codes, and then `everyday`."""

    pushes: int
    dynamics: Schedule
    stills: int
    slots: Schedule
    glimpse: Schedule
    histories: int
    codes: Schedule  # its batch counts objects, each with a whole history
    episodes: int  # of `place`, to evaluate the result
    everyday: Schedule | None = None  # of the segmenter, over the pretrained backbone
    everyday_stills: int = 0


def _dynamics(steps: int, batch_size: int = 256) -> Schedule:
    return Schedule(steps, batch_size, 3e-3, checkpoint_every=min(steps // 2 + 1, 2000))


def _encoder(steps: int, batch_size: int, learning_rate: float = 2e-3) -> Schedule:
    return Schedule(steps, batch_size, learning_rate, 0.05, checkpoint_every=min(steps // 2 + 1, 250))


def _codes(steps: int, batch_size: int) -> Schedule:
    return Schedule(steps, batch_size, 4e-3, 0.04)


PRESETS = {
    "debug": Preset(
        pushes=100,
        dynamics=_dynamics(40, 64),
        stills=10,
        slots=_encoder(12, 2),
        glimpse=_encoder(12, 12),
        histories=10,
        codes=_codes(10, 8),
        episodes=2,
    ),
    "cpu": Preset(
        pushes=5000,
        dynamics=_dynamics(2500),
        stills=2000,
        slots=_encoder(4000, 6),
        glimpse=_encoder(3300, 48),
        histories=1400,
        codes=_codes(3000, 40),
        episodes=200,
    ),
    "shipped": Preset(
        pushes=12_000,
        dynamics=_dynamics(5000),
        stills=14_000,
        slots=_encoder(28_000, 8),
        glimpse=_encoder(32_000, 48),
        histories=11_200,
        codes=_codes(48_000, 40),
        episodes=200,
        everyday=_encoder(24_000, 8, 1.2e-3),
        everyday_stills=14_000,
    ),
    "gpu": Preset(
        pushes=265_000,
        dynamics=_dynamics(60_000, 2048),
        stills=100_000,
        slots=_encoder(100_000, 24),
        glimpse=_encoder(150_000, 144, 2.5e-3),
        histories=100_000,
        codes=_codes(100_000, 512),
        episodes=200,
        everyday=_encoder(40_000, 24, 8e-4),
        everyday_stills=30_000,
    ),
}
