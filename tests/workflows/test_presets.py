"""The shipped encoders are what the `shipped` preset gives, from nothing."""

from dataclasses import asdict

from slotpush.core.formats.bundle import read_manifest
from slotpush.core.schedule import TrainConfig
from slotpush.planner.bundles import SHIPPED
from slotpush.workflows.presets import PRESETS

RECIPE = PRESETS["shipped"]
STILLS = {"command": "stills", "stills": RECIPE.stills, "seed": 0, "library": None}


def test_compacts_encoder_was_trained_by_the_preset_from_nothing():
    made = read_manifest(SHIPPED["compact"])["provenance"]
    stage = asdict(TrainConfig(RECIPE.slots, RECIPE.glimpse)) | {"stills": STILLS, "init": None}
    assert {key: made[key] for key in stage} == stage


def test_everydays_segmenter_was_trained_by_the_preset_from_compacts():
    compact, made = (read_manifest(SHIPPED[name])["provenance"] for name in ("compact", "everyday"))
    stage = asdict(TrainConfig(RECIPE.everyday, backbone=True, most_stills=RECIPE.everyday_stills))
    stage |= {"stills": STILLS, "init": compact}
    assert {key: made[key] for key in stage} == stage
