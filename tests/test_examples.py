import re
import runpy
from pathlib import Path

EXAMPLES = Path(__file__).parents[1] / "examples"


def printed(name, capsys):
    runpy.run_path(str(EXAMPLES / name), run_name="__main__")
    return capsys.readouterr().out


def test_an_own_cost_changes_the_path(capsys):
    without, with_it = re.findall(
        r"reached, aiming no nearer the centre than (\S+) m", printed("own_cost.py", capsys)
    )
    assert float(without) < 0.06 < float(with_it)


def test_own_dynamics_solve_a_task(capsys):
    assert printed("own_dynamics.py", capsys).startswith("reached")


def test_an_own_camera_and_arm_solve_a_task(capsys):
    assert printed("own_arm.py", capsys).startswith("reached")
