"""The shipped bundles are what the `shipped` preset gives, from nothing."""

from dataclasses import asdict

from slotpush.core.formats.bundle import read_manifest
from slotpush.core.schedule import TrainConfig
from slotpush.planner.bundles import SHIPPED
from slotpush.sim.collection.histories import HistoriesConfig
from slotpush.sim.collection.shards import CollectConfig
from slotpush.sim.collection.stills import StillsConfig
from slotpush.workflows.presets import PRESETS

RECIPE = PRESETS["shipped"]
STILLS = {"command": "stills"} | asdict(StillsConfig(RECIPE.stills))
COMPACT, EVERYDAY = (read_manifest(SHIPPED[name])["provenance"] for name in ("compact", "everyday"))


def assert_holds(made, stage):
    assert {key: made[key] for key in stage} == stage


def test_compacts_encoder_and_transition_were_trained_by_the_preset_from_nothing():
    stage = asdict(TrainConfig(RECIPE.slots, RECIPE.glimpse, RECIPE.dynamics))
    assert_holds(COMPACT["init"], stage | {"stills": STILLS, "init": None})
    (pushes,) = COMPACT["init"]["data"]
    assert_holds(pushes, asdict(CollectConfig(RECIPE.pushes, "train")))


def test_compacts_contacts_and_codes_were_trained_by_the_preset():
    histories = {"command": "histories"} | asdict(HistoriesConfig(RECIPE.histories))
    assert_holds(COMPACT["codes"], asdict(RECIPE.codes) | {"seed": 0, "histories": histories})


def test_everydays_segmenter_was_trained_by_the_preset_from_compact():
    stage = asdict(TrainConfig(RECIPE.everyday, backbone=True, most_stills=RECIPE.everyday_stills))
    assert_holds(EVERYDAY, stage | {"stills": STILLS, "init": COMPACT})
