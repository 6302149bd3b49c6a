import pytest
import torch
from torch.nn import functional as F

from slotpush.world_model.layers import cell_maxima, cell_means, dilated


@pytest.mark.parametrize("side", [1, 3, 5])
def test_the_slices_give_what_pooling_does(side):
    maps = torch.rand(2, 3, 15, 30, generator=torch.Generator().manual_seed(side))
    torch.testing.assert_close(cell_means(maps > 0.5, side), F.avg_pool2d((maps > 0.5).float(), side))
    assert cell_maxima(maps, side).equal(F.max_pool2d(maps, side))
    assert dilated(maps, side).equal(F.max_pool2d(maps, side, 1, side // 2))
