"""The two promises: programs written against the first release keep working, and its files keep opening.

public_surface.yaml records what that release offered. Add to the product freely; never take from that file.
"""

import contextlib
import importlib
import inspect
import io
import re
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import yaml
from gymnasium.envs.registration import load_env_creator

import slotpush.sim  # noqa: F401
from slotpush import SlotpushError
from slotpush.cli.main import main
from slotpush.core.formats.recording import Recording
from slotpush.core.setup import Setup
from slotpush.planner import Code, Goal, Plan, Planner, SeenObject
from slotpush.sim.objects.library import load_library
from slotpush.workflows.inspection import describe

TESTS = Path(__file__).parent
ROS, FIXTURES = TESTS.parent / "ros", TESTS / "fixtures" / "v1"
RELEASED = yaml.safe_load((TESTS / "public_surface.yaml").read_text())


def named(path):
    module, _, names = path.partition(":")
    found = importlib.import_module(module)
    for name in names.split("."):
        found = getattr(found, name)
    return found


def assert_takes(function, released):
    """Every call that fitted the released signature fits this one, and leaves the same defaults."""
    old = inspect.signature(eval(f"lambda {released}: None")).parameters
    signature = inspect.signature(function)
    positional = [name for name, one in old.items() if one.kind != one.KEYWORD_ONLY]
    assert list(signature.bind_partial(*positional).arguments) == positional
    signature.bind(**dict.fromkeys(old))
    signature.bind(**{name: None for name, one in old.items() if one.default is one.empty})
    for name, one in old.items():
        assert one.default is one.empty or signature.parameters[name].default == one.default, name


def flags(command):
    """Those that `--help` lists, each with its choices. One that takes any value has none."""
    with contextlib.redirect_stdout(io.StringIO()) as text, pytest.raises(SystemExit):
        main([*command.split(), "--help"])
    found = re.findall(r"(?m)^\W{0,3}(--[a-z][a-z-]*)(?: \{([^}]*)\})?", text.getvalue())
    return {flag: set(re.findall(r"[\w-]+", choices)) - {"None"} for flag, choices in found}


def interface(path):
    lines = (" ".join(line.partition("#")[0].split()) for line in path.read_text().splitlines())
    return [line for line in lines if line]


@pytest.mark.parametrize("path", RELEASED["signatures"])
def test_functions_take_the_same_arguments(path):
    assert_takes(named(path), RELEASED["signatures"][path])


@pytest.mark.parametrize("code", RELEASED["statuses"])
def test_codes_keep_their_names_and_statuses(code):
    assert Code[code.upper()] == code
    assert Plan(Code(code), "").status == RELEASED["statuses"][code]


@pytest.mark.parametrize("name", RELEASED["environments"])
def test_environments_take_the_same_arguments(name):
    assert_takes(load_env_creator(gym.spec(name).entry_point), RELEASED["environments"][name])


@pytest.mark.parametrize("command", RELEASED["commands"])
def test_commands_keep_their_flags(command):
    offered = flags(command)
    for flag, _, choice in (word.partition("=") for word in RELEASED["commands"][command].split()):
        assert flag in offered
        assert not choice or not offered[flag] or choice in offered[flag]


@pytest.mark.parametrize("name", RELEASED["ros_interfaces"])
def test_ros_interfaces_are_unchanged(name):
    """Even a new field changes a type, so that nodes built before it no longer connect."""
    assert interface(ROS / "slotpush_msgs" / name) == RELEASED["ros_interfaces"][name]


@pytest.mark.parametrize("name", RELEASED["ros_launch_arguments"])
def test_launch_files_keep_their_arguments(name):
    found = re.findall(r'<arg name="(\w+)"', (ROS / "slotpush_ros" / "launch" / name).read_text())
    assert set(RELEASED["ros_launch_arguments"][name].split()) <= set(found)


def test_the_planner_node_keeps_its_parameters():
    found = yaml.safe_load((ROS / "slotpush_ros" / "config" / "planner.yaml").read_text())
    assert RELEASED["ros_parameters"].items() <= found["/**"]["ros__parameters"].items()


def test_results_keep_their_fields():
    with contextlib.closing(gym.make("slotpush/Tabletop-v0", task="pose", split="test")) as env:
        seen, info = env.reset(seed=0)
    planner = Planner.load(seed=0)
    goal = planner.goal_from_image(seen["goal"])
    plan = planner.plan(seen["image"], goal)
    assert isinstance(goal, Goal) and isinstance(plan, Plan)
    count = len(info["objects"])
    assert {"poses", "goal_poses", "symmetry", "is_success", "blocked"} <= set(info)
    assert (plan.status, plan.code) == ("push", "push") and isinstance(plan.reason, str)
    assert np.asarray(plan.push).tolist() == [plan.push.x0, plan.push.y0, plan.push.x1, plan.push.y1]
    assert (plan.errors.shape, plan.predicted.shape) == ((count, 2), (count, 3))
    for found in (*plan.objects, *planner.observe(seen["image"])):
        assert isinstance(found, SeenObject)
        assert all(hasattr(found, key) for key in ("name", "x", "y", "yaw", "symmetry", "radius", "color"))
    slots = planner.model.encode(seen["image"])
    assert planner.model.predict(slots, np.tile(plan.push, (7, 1))).shape == (7, count, slots.shape[1])
    assert issubclass(SlotpushError, ValueError)


def test_every_version_1_file_opens():
    """test_inspection.py checks what is read from one file of each format. This leaves none out."""
    files = {path for path in FIXTURES.rglob("*") if path.is_file()}
    graphs, images = set(FIXTURES.glob("bundle/*.onnx")), set(FIXTURES.glob("recording/images/*"))
    assert len(files) == 24
    for path in files - graphs - images - {FIXTURES / "block.obj"}:
        assert describe(path)["version"] == 1
    recording = Recording.load(FIXTURES / "recording")
    assert set(recording.pushes[0][:2]) == images and recording.images(0)[0].ndim == 3
    assert load_library(FIXTURES / "library.yaml")[2].height == pytest.approx(0.03)  # from block.obj


def test_version_1_files_plan_together():
    library, setup = FIXTURES / "library.yaml", Setup.load(FIXTURES / "setup.yaml")
    with contextlib.closing(gym.make("slotpush/Tabletop-v0", library=library, setup=setup, objects=3)) as env:
        image = env.reset(seed=0)[0]["image"]
    planner = Planner.load(setup=setup, library=library)
    assert planner.plan(image, planner.goal_from_file(FIXTURES / "goal.yaml")).status == "push"
    # The stored model is barely trained, so only that its graphs run can be asked of it.
    model = Planner.load(FIXTURES / "bundle", setup=setup).model
    after = model.predict(model.encode(image[None])[0], [-0.1, 0, 0.1, 0])
    assert after.size and np.isfinite(after).all()
