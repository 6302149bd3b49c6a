import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from slotpush import SlotpushError
from slotpush.core.geometry import as_complex
from slotpush.core.setup import Setup
from slotpush.core.tool import Tool, stroke_frame

TOOLS = st.sampled_from([Tool(0.008), Tool(0.002), Tool(0.008, 0.1), Tool(0.003, 0.05)])


def scene(seed):
    rng = np.random.default_rng(seed)
    return rng.uniform(-0.1, 0.1, 4), rng.uniform(-0.15, 0.15, (200, 2))


@given(TOOLS, st.integers(0, 1000))
def test_gaps_are_the_distances_to_the_swept_outline(tool, seed):
    push, points = scene(seed)
    gaps = tool.gaps(*stroke_frame(as_complex(points), push[None]))[0]
    np.testing.assert_allclose(
        gaps.clip(0), tool.outline(push, 1).distance(shapely.points(points)), atol=2e-5
    )


@given(TOOLS, st.integers(0, 1000))
def test_a_free_run_ends_at_the_margin(tool, seed):
    push, points = scene(seed)
    seen = stroke_frame(as_complex(points), push[None])[0][0]
    runs = tool.free_run(seen, 0.004)
    met = np.isfinite(runs)
    np.testing.assert_allclose(tool.gaps(seen[met] - runs[met]), 0.004, atol=1e-5)
    assert (np.abs(seen[~met].imag) > tool.span).all()


@given(TOOLS, st.integers(0, 1000))
def test_the_row_of_rods_covers_the_tool(tool, seed):
    push, _ = scene(seed)
    rods = shapely.union_all([Tool(tool.radius).outline(rod, 1) for rod in tool.rods(push)])
    assert rods.buffer(0.0015).contains(tool.outline(push, 1))


def test_a_setup_file_names_a_blade_and_a_wall(tmp_path):
    (file := tmp_path / "setup.yaml").write_text(
        "pusher: {width: 0.1}\nfixtures:\n"
        "- {x: [0, 0.1], y: [0, 0.02], contact: true}\n- {x: [0, 0.1], y: [0.1, 0.2]}"
    )
    setup = Setup.load(file)
    assert setup.pusher.tool == Tool(0.008, 0.1) and setup.walls == setup.fixtures[:1]


@pytest.mark.parametrize("pusher", ["width: 100", "width: 0.01", "width: 0.1, lifts: false"])
def test_a_blade_that_cannot_be_is_refused(tmp_path, pusher):
    (file := tmp_path / "setup.yaml").write_text(f"pusher: {{{pusher}}}")
    with pytest.raises(SlotpushError, match="`width`"):
        Setup.load(file)
