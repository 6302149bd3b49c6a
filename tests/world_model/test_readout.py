import numpy as np
import pytest
import torch

from slotpush.core.encoding.inputs import CALIBRATED, GLIMPSE, GLIMPSE_CHANNELS
from slotpush.core.encoding.slot_layout import SIZE, SlotLayout
from slotpush.world_model.encoder.glimpse import Reading
from slotpush.world_model.encoder.readout import Readout


@pytest.mark.parametrize("shift", [(0, 0), (-9, 0), (4, 6)])
def test_what_is_certain_to_lie_in_a_footprint_does_not_change_it_wherever_the_top_seems_to_be(shift):
    base = np.zeros((GLIMPSE, GLIMPSE), np.float32)
    base[16:32, 12:36] = 1
    logits = torch.from_numpy(20 * np.stack([base, np.roll(base, shift, (0, 1))]) - 10)[None]
    read = Reading(logits, *-torch.ones(5, 1), torch.zeros(1, 12))
    glimpses, window = (
        torch.zeros(1, GLIMPSE_CHANNELS, GLIMPSE, GLIMPSE),
        torch.tensor([[0, 0, 0, 0.06, 0.1]]),
    )
    glimpses[:, CALIBRATED] = 1
    plain, told = (
        Readout(SlotLayout())(read, glimpses, window, certain)[0][0, [0, 1, SIZE]]
        for certain in (None, torch.from_numpy(base)[None])
    )
    np.testing.assert_allclose(told, plain, atol=1e-4)
