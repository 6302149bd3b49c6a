from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from slotpush.core.schedule import Schedule
from slotpush.planner.bundles import SHIPPED
from slotpush.sim.collection.histories import HistoriesConfig, collect_histories
from slotpush.world_model.data.history_batches import Histories
from slotpush.world_model.model import WorldModel
from slotpush.world_model.physics_codes import CENTRE, CENTRE_UNIT, HIDDEN, code
from slotpush.world_model.push_frame import Action, turned_code
from slotpush.world_model.training.codes import history_losses, train_codes


@pytest.fixture(scope="module")
def histories(tmp_path_factory):
    collect_histories(HistoriesConfig(4), folder := tmp_path_factory.mktemp("histories"), 1)
    return folder


@pytest.fixture(scope="module")
def model():
    return WorldModel.load(SHIPPED["compact"])[0].requires_grad_(False)


@pytest.fixture(scope="module")
def slots(histories, model):
    data = Histories(sorted(histories.glob("*.h5")), model.config.layout, torch.device("cpu"))
    slots = data._groups[0]["slots"][:, 0, 0]
    slots[:, 0] = 0.1 * torch.arange(len(slots))
    return slots


def rows(count, seed):
    measured = torch.randn(count, 5, HIDDEN + 1, generator=torch.Generator().manual_seed(seed))
    return measured.transpose(1, 2) @ measured[..., :HIDDEN]


@given(st.integers(0, 1000))
def test_a_code_holds_the_posteriors_mean_and_nothing_known_gives_zeros(seed):
    known = rows(3, seed)
    mean = torch.linalg.solve(known[:, :HIDDEN] + torch.eye(HIDDEN), known[:, HIDDEN])
    torch.testing.assert_close(code(known)[:, CENTRE] * CENTRE_UNIT, mean[:, [1, 5]], atol=1e-4, rtol=1e-3)
    assert not code(0 * known).any()


@given(st.permutations(range(4)), st.floats(-3, 3))
def test_a_code_follows_its_object_to_any_slot_and_turns_with_it(model, slots, order, turn):
    known = rows(3, 0)
    binding, _, codes = model.codes(slots[order], slots[:3], known, torch.full((4, 3), turn))
    assert torch.equal(binding, torch.eye(4, 3)[order])
    torch.testing.assert_close(
        codes, binding @ turned_code(code(known), torch.tensor(turn)), atol=1e-3, rtol=1e-3
    )


def test_training_changes_the_transition_and_the_codes_and_keeps_the_rest(histories, model, tmp_path):
    weights = train_codes(histories, SHIPPED["compact"], tmp_path, Schedule(3, 4, 1e-3), 0, 0.2, "cpu")
    (new, about), old = WorldModel.load(weights), model.state_dict()
    changed = [name for name, value in new.state_dict().items() if not torch.equal(value, old[name])]
    assert {name.partition(".")[0] for name in changed} == {"dynamics", "codes"}
    assert not any("identity" in name for name in changed)
    assert np.isclose(about["ranges"]["stroke_length"][1], 0.2)


@pytest.mark.parametrize("version", ["v2", "v3"])
def test_stored_histories_give_parts_of_their_strokes(version, model):
    shard, rng = Path(__file__).parents[1] / "fixtures" / version / "histories.h5", np.random.default_rng(0)
    data = Histories([shard], model.config.layout, torch.device("cpu"))
    batch, whole = data.batch(8, 0.5, rng), data._groups[0]["pushes"]
    lengths = [(pushes[..., 2:] - pushes[..., :2]).norm(dim=2) for pushes in (batch["pushes"], whole)]
    assert lengths[0].max() <= lengths[1].max() + 1e-6
    assert (lengths[0].min() < lengths[1].min() - 1e-4) == (version == "v3")
    assert all(term.isfinite() for term in history_losses(model, batch, torch.randn).values())


@given(st.floats(-3, 3), st.sampled_from([0.0, 0.1]))
def test_turning_the_table_by_a_right_angle_turns_the_prediction_with_its_walls(model, slots, turn, width):
    slots = slots[None, :2].clone()
    slots[0, :, :3] = torch.tensor([(0, 0, turn), (0.02, 0.07, 1)])
    pushes, walls = torch.tensor([[-0.1, 0.01, 0, 0.02]]), torch.tensor([[[0.07, -0.2, 0.09, 0.2]]])
    tool, quarter = (torch.tensor([0.008]), torch.tensor([width])), torch.tensor([[0.0, 1], [-1, 0]])
    first = model.dynamics(slots, Action(pushes, *tool, walls)).motion
    slots[..., :2], slots[..., 2] = slots[..., :2] @ quarter, slots[..., 2] + torch.pi / 2
    action = Action((pushes.view(2, 2) @ quarter).view(1, 4), *tool, walls[..., [1, 0, 3, 2]])
    second = model.dynamics(slots, action).motion
    torch.testing.assert_close(second[..., :2], first[..., :2] @ quarter, atol=2e-4, rtol=0)
