import json
import os
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from slotpush import SlotpushError
from slotpush.cli.main import main
from slotpush.core.formats.push_log import COLUMNS
from slotpush.core.geometry import rotate
from slotpush.core.setup import Setup
from slotpush.planner.model import Model
from slotpush.sim.objects.library import load_library
from slotpush.workflows.replay.rows import Rows, load_rows
from slotpush.workflows.replay.scoring import replay, simulate
from slotpush.workflows.replay.views import draw_views, predict, predict_adapting

RADIUS = 0.005
LIBRARY = """objects:
  - {name: "$plate <b>$", polygon: [[0, 0], [0.08, 0], [0.08, 0.05], [0, 0.05]], color: "#ded6c6"}
  - {name: board, polygon: [[0, 0], [0.2, 0], [0.2, 0.125], [0, 0.125]]}
  - {name: triangle, polygon: [[-0.05, -0.05], [0.10, -0.05], [-0.05, 0.10]], height: 0.02, mass: 1.518}
"""


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    path = tmp_path_factory.mktemp("replay") / "parts.yaml"
    path.write_text(LIBRARY)
    return path


def pushed(part, gap=0.003):
    """Twelve simulated strokes into a rectangle's long side, from `gap` away."""
    x, y = part.outline.max(0)
    lanes = np.linspace(-0.8, 0.8, 12)
    pushes = np.array([(lane * x, -y - RADIUS - gap, lane * x, -y + 0.025) for lane in lanes])
    rows = Rows((part,) * len(pushes), pushes, np.zeros((len(pushes), 3)), RADIUS)
    return Rows(rows.parts, pushes, simulate(rows), RADIUS)


def write_log(path, rows, seed=0, push_offset=0.0):
    """Each row is put somewhere far from the origin, at any yaw."""
    rng, lines = np.random.default_rng(seed), [",".join(COLUMNS)]
    for part, push, motion in zip(rows.parts, rows.pushes, rows.motions, strict=True):
        centre, yaw = rng.uniform(-30, 30, 2), rng.uniform(-np.pi, np.pi)
        stroke = rotate(push.reshape(2, 2), yaw) + centre + push_offset
        after = *(rotate(motion[:2], yaw) + centre), (yaw + motion[2]) % (2 * np.pi)
        lines.append(",".join(map(str, (part.name, *centre, yaw, *stroke.ravel(), *after))))
    path.write_text("\n".join(lines))
    return path


@pytest.fixture(scope="module")
def rows(library):
    return pushed(load_library(library)[0])


def test_the_command_predicts_a_log_and_plots_it(library, rows, tmp_path, capfd):
    log, plot = write_log(tmp_path / "log.csv", rows), tmp_path / "plot.png"
    flags = ["--library", library, "--pusher-radius", RADIUS, "--out", plot, "--json"]
    assert main(["replay", str(log), *map(str, flags)]) == 0
    result = json.loads(capfd.readouterr().out)
    assert result["pybullet"]["position_error_mm"] < 0.5
    for key in ("position_error_mm", "angle_error_deg"):
        assert 0 < result[key] < 0.3 * result["no_motion"][key]
        assert result["objects"]["$plate <b>$"][key] == result[key]
    assert plot.read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("seed", range(3))
def test_the_frame_of_a_log_does_not_matter(library, rows, tmp_path, seed):
    read = load_rows(write_log(tmp_path / "log.csv", rows, seed), library, RADIUS)
    np.testing.assert_allclose(read.pushes, rows.pushes, atol=1e-9)
    np.testing.assert_allclose(read.motions, rows.motions, atol=1e-9)


def test_an_object_larger_than_any_in_training_is_predicted(library):
    model, rows = Model.load(None, Setup()), pushed(load_library(library)[1], gap=0)
    views = {part: draw_views(model, part) for part in rows.by_part()}
    errors = rows.errors(predict(rows, views, lambda slots, pushes: model.step(slots, pushes, RADIUS)[0]))
    assert all(errors[key] < 0.45 * still for key, still in rows.errors(np.zeros(3)).items())


def test_a_stroke_that_starts_just_inside_is_moved_out_whole(library, rows, tmp_path):
    inside = Rows(rows.parts, rows.pushes + np.tile([0, 0.005], 2), rows.motions, RADIUS)
    read = load_rows(write_log(tmp_path / "log.csv", inside), library, RADIUS)
    np.testing.assert_allclose(read.pushes, rows.pushes + np.tile([0, 0.003], 2), atol=1e-9)


def test_a_log_that_does_not_fit_the_outline_is_refused(library, rows, tmp_path):
    board = load_library(library)[1]
    short = np.hstack([rows.pushes[:, :2], rows.pushes[:, :2] + np.array([0, 0.006])])
    turns = np.array([(0, 0.002, degrees) for degrees in np.linspace(-2.5, 2.5, 12)])
    for wrong, offset, message in (
        (rows, 0.3, "moves untouched.*share one frame"),
        (replace(rows, parts=(board,) * 12), 0, "starts well inside.*size in the library"),
        (replace(rows, pushes=short, motions=turns), 0, "turns too far.*not degrees"),
    ):
        with pytest.raises(SlotpushError, match=f"line 2: .*{message}"):
            load_rows(write_log(tmp_path / "log.csv", wrong, push_offset=offset), library, RADIUS)


def test_one_impossible_row_is_only_a_warning(library, rows, tmp_path):
    pushes = rows.pushes.copy()
    pushes[4, :2] = 0
    log = write_log(tmp_path / "log.csv", Rows(rows.parts, pushes, rows.motions, RADIUS))
    with pytest.warns(UserWarning, match="line 6: the pusher starts well inside.*1 of the 12"):
        assert len(load_rows(log, library, RADIUS)) == 12


def test_bad_flags_are_refused_before_anything_is_written(library, rows, tmp_path):
    log = write_log(tmp_path / "log.csv", rows)
    text = log.read_text()
    for radius in (5, 0, float("nan")):
        with pytest.raises(SlotpushError, match="Give it in metres"):
            replay(log, library, radius, tmp_path / "plot.png")
    with pytest.raises(SlotpushError, match=r"must end in \.png"):
        replay(log, library, RADIUS, log)
    assert list(tmp_path.iterdir()) == [log] and log.read_text() == text


@pytest.mark.skipif("SLOTPUSH_SAMPLES" not in os.environ, reason="needs the third-party samples")
def test_the_shipped_model_predicts_a_real_robot(library, tmp_path):
    log = Path(os.environ["SLOTPUSH_SAMPLES"]) / "real_pushes" / "hardboard.csv"
    result = replay(log, library, 0.001, tmp_path / "plot.svg", adapt=True)
    assert result["no_motion"] == pytest.approx({"position_error_mm": 7.8, "angle_error_deg": 5.8}, abs=0.06)
    assert result["position_error_mm"] <= 2.4 and result["angle_error_deg"] <= 2.15
    assert result["no_history"]["position_error_mm"] <= 3 and result["no_history"]["angle_error_deg"] <= 2.5


def test_a_mirrored_log_is_what_the_mirrored_object_does(library):
    rows = pushed(load_library(library)[0]).mirrored()
    errors = rows.errors(simulate(rows))
    assert errors["position_error_mm"] < 0.2 * rows.errors(0 * rows.motions)["position_error_mm"]
    assert errors["angle_error_deg"] < 0.2 * rows.errors(0 * rows.motions)["angle_error_deg"]


def test_adapting_learns_a_hidden_weight_from_the_earlier_rows_alone(library, tmp_path):
    plate = load_library(library)[0]
    heavy = pushed(replace(plate, centre_of_mass=(0.018, 0.0)))
    rows = replace(heavy, parts=(plate,) * 12).take(np.random.default_rng(0).permutation(12))
    result = replay(write_log(tmp_path / "log.csv", rows), library, RADIUS, tmp_path / "plot.png", adapt=True)
    assert result["angle_error_deg"] < 0.6 * result["no_history"]["angle_error_deg"]

    model = Model.load(None, Setup())
    views, spoiled = {plate: draw_views(model, plate)}, rows.motions.copy()
    spoiled[6:] = 0
    first, second = (
        predict_adapting(replace(rows, motions=m), views, model) for m in (rows.motions, spoiled)
    )
    assert np.array_equal(first[:7], second[:7]) and not np.array_equal(first[7:], second[7:])
