import os
import subprocess
import sys

import numpy as np
import pytest

from slotpush import SlotpushError
from slotpush.core.encoding import backbone
from slotpush.planner.bundles import open_graph


def test_like_patches_get_like_features_at_any_size():
    image = np.full((128, 192, 3), 200, np.uint8)
    image[32:64, 32:64] = image[80:112, 128:160] = (200, 30, 30)
    (features,) = open_graph(backbone.fetch_backbone())(image[None])[0]
    assert features.shape == (backbone.FEATURES, 8, 12)
    red, other, table = (
        f / np.linalg.norm(f) for f in (features[:, 2, 2], features[:, 5, 8], features[:, 1, 9])
    )
    assert red @ other > red @ table + 0.2


def test_a_download_that_fails_names_the_offline_way(tmp_path):
    program = "from slotpush.core.encoding.backbone import fetch_backbone; fetch_backbone()"
    env = {key: value for key, value in os.environ.items() if not key.startswith("HF_")}
    env |= {"HF_HOME": str(tmp_path), "HF_HUB_OFFLINE": "1"}
    done = subprocess.run([sys.executable, "-c", program], env=env, capture_output=True, text=True)
    assert "SlotpushError" in done.stderr and "slotpush export everyday --out DIR" in done.stderr


def test_other_weights_are_refused(monkeypatch):
    monkeypatch.setattr(backbone, "SHA256", "0" * 64)
    with pytest.raises(SlotpushError, match="hash differs"):
        backbone._download()
