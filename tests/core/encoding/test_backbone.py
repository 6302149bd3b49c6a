import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from slotpush import SlotpushError
from slotpush.core.encoding import backbone
from slotpush.core.encoding.inputs import SIDE
from slotpush.planner.bundles import open_graph


@pytest.mark.parametrize("quantized", [True, False])
def test_like_patches_get_like_features(quantized):
    image = np.full((SIDE, SIDE, 3), 200, np.uint8)
    image[64:128, 64:128] = image[256:320, 288:352] = (200, 30, 30)
    levels = open_graph(backbone.SAM.fetch(quantized))(image[None])
    wanted = [(1, n, SIDE // s, SIDE // s) for n, s in zip(backbone.FEATURES, backbone.STRIDES, strict=True)]
    assert [level.shape for level in levels] == wanted
    features = levels[-1][0] - levels[-1][0].mean((1, 2), keepdims=True)
    red, other, table = (
        f / np.linalg.norm(f) for f in (features[:, 6, 6], features[:, 18, 20], features[:, 6, 20])
    )
    assert red @ other > red @ table + 0.2


def test_a_download_that_fails_names_the_offline_way(tmp_path):
    program = "from slotpush.core.encoding.backbone import SAM; SAM.fetch()"
    env = {key: value for key, value in os.environ.items() if not key.startswith("HF_")}
    env |= {"HF_HOME": str(tmp_path), "HF_HUB_OFFLINE": "1"}
    done = subprocess.run([sys.executable, "-c", program], env=env, capture_output=True, text=True)
    assert "SlotpushError" in done.stderr and "slotpush export everyday --out DIR" in done.stderr


def test_other_weights_are_refused():
    with pytest.raises(SlotpushError, match="hash differs"):
        replace(backbone.SAM, sha256="0" * 64).download()


def test_the_package_holds_the_graph_and_none_of_its_weights():
    assert backbone.SKELETON.stat().st_size < 2e5
