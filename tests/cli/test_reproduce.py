import json

import pytest

from slotpush.cli.main import main


def test_at_n_equal_k_the_output_says_that_nothing_is_unseen(tmp_path, capfd):
    tiny = "--episodes 3 --eval-episodes 20 --slot-steps 2 --steps 2"
    command = [*f"reproduce --library-size 5 --models slotpush {tiny}".split(), "--out", str(tmp_path)]
    assert main([*command, "--json"]) == 0
    (row,) = json.loads(capfd.readouterr().out)["results"]
    assert (row["model"], row["library_size"], row["unseen_scenes"]) == ("slotpush", 5, 0)
    assert 0 < row["mrr_5"] <= 1
    assert row["gap_mrr_5"] is None
    assert main(command) == 0
    text = capfd.readouterr().out
    assert "nothing is unseen" in text
    assert "no-motion" in text


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--library-size 10 4", "library of N = 4"),
        ("--library-size 6 --train-scenes 100", "only 6"),
        ("--models slotpush soft", "Choose from: slotpush, exact, howm"),
        ("--seed -1", "--seed must be at least 0"),
        ("--library-size 1000000 --models slotpush", "at most 10000"),
        ("--library-size 10 500", "take N up to 200, not 500"),
        ("--models", "No model"),
    ],
)
def test_a_mistake_is_explained_before_anything_is_written(tmp_path, capfd, flags, message):
    assert main(["reproduce", "--out", str(tmp_path / "run"), *flags.split()]) == 2
    assert message in capfd.readouterr().err
    assert not (tmp_path / "run").exists()
