"""The extras resolve. It asks the package index, and installs nothing."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [
    *ROOT.glob("*.md"),
    *ROOT.glob("docs/*.md"),
    *ROOT.glob("ros/*.md"),
    ROOT / "ros" / "test.sh",
    ROOT / "Makefile",
]
NAMED = {
    extra
    for page in PAGES
    for extras in re.findall(r"\.\[([a-z,]+)\]", page.read_text())
    for extra in extras.split(",")
}


def resolved(python, *flags):
    """Each package's version, as uv would choose it for this Python."""
    command = [
        sys.executable,
        "-m",
        "uv",
        "pip",
        "compile",
        "--python",
        sys.executable,
        "--quiet",
        "--no-annotate",
    ]
    done = subprocess.run(
        [*command, "--python-version", python, *flags, "pyproject.toml"],
        cwd=ROOT,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return dict(re.findall(r"^(\S+)==(\S+)", done.stdout, re.MULTILINE))


@pytest.mark.parametrize(("python", "lerobot"), [("3.10", "0.4.4"), ("3.11", "0.4.4"), ("3.12", "0.7.")])
def test_all_extras_resolve_together_and_so_does_any_combination(python, lerobot):
    assert len(NAMED) >= 5
    assert resolved(python, *(f"--extra={name}" for name in NAMED | {"dev", "everyday", "realsense"}))[
        "lerobot"
    ].startswith(lerobot)


@pytest.mark.parametrize(("python", "flags"), [("3.10", ["--resolution=lowest-direct"]), ("3.14", [])])
def test_the_base_install_has_wheels_at_its_floors_and_on_the_newest_python(python, flags):
    assert not {"torch", "pybullet", "mujoco"} & set(resolved(python, "--only-binary=:all:", *flags))


@pytest.mark.parametrize("python", ["3.10", "3.12"])
def test_the_ros_extra_can_keep_numpy_1(tmp_path, python):
    (cap := tmp_path / "cap.txt").write_text("numpy<2")
    assert resolved(python, "--extra=ros", "--extra=sim", f"--constraint={cap}")["numpy"].startswith("1.26")
