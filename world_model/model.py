"""The tabletop's world model, and its checkpoint."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from torch import Tensor, nn

from slotpush.core.encoding.backbone import FEATURES, STRIDES
from slotpush.core.encoding.slot_layout import SlotLayout
from slotpush.core.errors import SlotpushError
from slotpush.world_model.dynamics import DynamicsConfig, PushDynamics
from slotpush.world_model.encoder.glimpse import GlimpseConfig, GlimpseEncoder
from slotpush.world_model.encoder.segmenter import DINO_FEATURES, Segmenter
from slotpush.world_model.encoder.slot_state import SlotState, appearance
from slotpush.world_model.legacy.flat import FlatSegmenter
from slotpush.world_model.legacy.rod_dynamics import RodDynamics
from slotpush.world_model.physics_codes import PhysicsCodes
from slotpush.world_model.slots import SlotConfig
from slotpush.world_model.training.checkpoint import load_checkpoint, save_checkpoint

RESOLUTION = 128  # pixels across the model's image; data sets hold twice that, for sub-pixel labels
MODEL_FILE = "weights.safetensors"


@dataclass(frozen=True)
class ModelConfig:
    library_size: int
    span: float = 0.6  # metres across the square that an image shows
    layout: SlotLayout = SlotLayout()  # noqa: RUF009
    slots: SlotConfig = SlotConfig()  # noqa: RUF009
    dynamics: DynamicsConfig = DynamicsConfig()  # noqa: RUF009
    glimpse: GlimpseConfig | None = None  # version 1 has none: its masks are its footprints
    backbone: str | None = None  # the name of the pretrained one, whose weights are not ours to keep
    facing: bool = False  # it sees the camera's own view, where earlier versions saw a rectified one

    @property
    def features(self) -> dict[int, int]:
        """The channels that the backbone gives at each stride."""
        if self.backbone is None:
            return {}
        return dict(zip(STRIDES, FEATURES, strict=True)) if self.facing else {16: DINO_FEATURES}

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> "ModelConfig":
        glimpse = fields.get("glimpse")
        return cls(
            fields["library_size"],
            fields["span"],
            SlotLayout(**fields["layout"]),
            SlotConfig(**{**fields["slots"], "widths": tuple(fields["slots"]["widths"])}),
            DynamicsConfig(**{"contacts": False} | fields["dynamics"]),
            glimpse and GlimpseConfig(**{**glimpse, "widths": tuple(glimpse["widths"])}),
            fields.get("backbone"),
            fields.get("facing", False),
        )


class WorldModel(nn.Module):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.config = config
        self.slots: Any
        if config.glimpse is None:
            self.slots = FlatSegmenter(config.slots)
        else:
            self.slots = Segmenter(config.slots, config.backbone is not None, config.facing)
            self.glimpse = GlimpseEncoder(config.glimpse, config.facing)
        self.state = SlotState(config.layout, config.span)
        dynamics = PushDynamics if config.dynamics.contacts else RodDynamics
        self.dynamics = dynamics(config.dynamics, config.layout, config.library_size)
        if config.dynamics.codes:
            self.codes = PhysicsCodes(config.layout)

    def inherit(self, first: "WorldModel", parts: tuple[str, ...] = ("",)) -> None:
        """Take over another model's weights, where the leading corners of the two overlap."""
        known = first.state_dict()
        for name, weights in self.state_dict().items():
            if name in known and name.startswith(parts):
                corner = tuple(map(slice, map(min, known[name].shape, weights.shape)))
                weights[corner] = known[name][corner]

    def describe(self, masks: Tensor, images: Tensor) -> tuple[Tensor, Tensor]:
        """Masks and their images -> slots and identity logits."""
        slots = self.state(masks, images)
        return slots, self.identify(slots)

    def identify(self, slots: Tensor) -> Tensor:
        return self.dynamics.attention.identity_logits(appearance(slots, self.config.layout))

    def save(self, path: Path, about: dict[str, Any]) -> None:
        """`about` holds the library, the trained ranges and the provenance."""
        tensors = self.state_dict()
        if self.config.glimpse is not None:  # 16 bits lose nothing that can be measured, and halve a bundle
            tensors = {name: weights.half() for name, weights in tensors.items()}
        save_checkpoint(path, tensors, {"model": asdict(self.config), "about": about})

    @classmethod
    def load(cls, path: Path) -> tuple["WorldModel", dict[str, Any]]:
        """`path` is a weights file, or a training folder or bundle that holds one."""
        path = path / MODEL_FILE if path.is_dir() else path
        tensors, fields = load_checkpoint(path)
        try:
            model = cls(ModelConfig.from_json(fields["model"]))
            model.load_state_dict(tensors)
            return model, fields["about"]
        except (KeyError, TypeError, RuntimeError) as error:
            raise SlotpushError(
                f"{path} is not a finished tabletop model. Give the folder of a finished `slotpush train`."
            ) from error
