"""Whatever is typed into one place of a file, it is read or refused by name, and never crashes the reader."""

import copy

import pytest
import yaml
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from slotpush import SlotpushError
from slotpush.core.camera.calibration import Calibration
from slotpush.core.camera.lens_files import read_lens
from slotpush.core.library.entries import read_entries
from slotpush.core.setup import Setup

LENS = {"width": 640, "height": 480, "K": [600, 0, 320, 0, 600, 240, 0, 0, 1], "D": [0.1, 0, 0, 0, 0]}
POSE = {"parent": "table", "child": "camera", "xyz": [0, 0, 1], "xyzw": [1, 0, 0, 0]}
REGION = {"x": [0, 0.1], "y": [0, 0.1]}
WEDGE = {"name": "a", "polygon": [[0, 0], [0.1, 0], [0, 0.1]], "color": "d02020"}
FILES = {
    "setup": (
        Setup.load,
        {"pusher": {"radius": 0.01, "home": [0, 0]}, "fixtures": [REGION | {"height": 0.05}]},
    ),
    "library": (read_entries, {"objects": [WEDGE, {"name": "b", "mesh": "b.stl", "scale": [1, 1, 1]}]}),
    "calibration": (Calibration.load, {"camera": LENS, "camera_pose": POSE}),
    "lens": (read_lens, LENS | {"roi": {"x_offset": 0}, "binning_x": 1}),
}
SCALARS = st.sampled_from([None, "", "a", "1,5", "nan", "1e400", -1, 0, 0.05, 3000, True])
VALUES = st.recursive(
    SCALARS, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.just("x"), inner)
)


def places(content):
    keys = content if isinstance(content, dict) else range(len(content)) if isinstance(content, list) else ()
    return [place for key in keys for place in [(content, key), *places(content[key])]]


@pytest.mark.parametrize("kind", FILES)
@settings(max_examples=100, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(data=st.data())
def test_a_wrong_value_is_refused_in_our_words(tmp_path, kind, data):
    read, content = FILES[kind][0], copy.deepcopy(FILES[kind][1])
    holder, key = data.draw(st.sampled_from(places(content)))
    holder[key] = data.draw(VALUES)
    (path := tmp_path / "a.yaml").write_text(yaml.safe_dump(content))
    try:
        read(path)
    except SlotpushError as error:
        assert str(error).startswith(str(path)) and "Input should" not in str(error)


@pytest.mark.parametrize("kind", FILES)
def test_the_unchanged_file_is_read(tmp_path, kind):
    read, content = FILES[kind]
    (path := tmp_path / "a.yaml").write_text(yaml.safe_dump(content))
    assert read(path)
