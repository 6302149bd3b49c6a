import pytest

from slotpush import SlotpushError
from slotpush.core.formats.yaml_text import read_yaml

LEVELS = ["&n0 [a, a, a, a]", *(f"&n{n + 1} [*n{n}, *n{n}, *n{n}, *n{n}]" for n in range(20))]


def read(tmp_path, text):
    (tmp_path / "a.yaml").write_text(text)
    return read_yaml(tmp_path / "a.yaml")


def test_aliases_and_merge_keys_are_followed(tmp_path):
    found = read(tmp_path, "a: &shared {x: 1, y: 2}\nb: *shared\nc: {<<: *shared, y: 3}")
    assert found["b"] == {"x": "1", "y": "2"} and found["c"] == {"x": "1", "y": "3"}


@pytest.mark.parametrize("form", ["version: [{}]", "? [{}]\n: 1", "objects: [{{polygon: [{}]}}]"])
def test_aliases_that_multiply_are_refused_wherever_they_are(tmp_path, form):
    with pytest.raises(SlotpushError, match=r"a\.yaml has aliases"):
        read(tmp_path, form.format(", ".join(LEVELS)))


def test_an_alias_to_itself_is_refused(tmp_path):
    with pytest.raises(SlotpushError, match="not valid YAML"):
        read(tmp_path, "a: &loop [*loop]")
