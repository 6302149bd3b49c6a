"""Reading the `camera` and `arm` sections of a setup file, whose keys depend on their driver."""

from pathlib import Path
from typing import Any

import yaml

from slotpush.core.formats.fields import Fields
from slotpush.core.setup import KEYS

_EXAMPLES = {"camera": "`camera: {driver: opencv, source: 0}`", "arm": "an `arm`, as docs/run.md shows"}


def section(path: Path, key: str, keys: tuple[str, ...] | None) -> Fields:
    fields = Fields.read(path, "setup", KEYS)
    if key not in fields:
        fields.fail(f"it names no {key}. Add {_EXAMPLES[key]}.")
    return fields.section(key, keys)


def beside(setup_file: Path, name: str) -> Path:
    return setup_file.parent / Path(name).expanduser()


def typed_settings(path: Path, key: str) -> dict[str, Any]:
    """A section with YAML's own types, for code that is not ours. `Fields` keeps every value as text."""
    try:
        return next(filter(None, yaml.safe_load_all(path.read_bytes())))[key]
    except (yaml.YAMLError, ValueError) as error:
        section(path, key, None).fail(f"a value cannot be read ({error}). Put it in quotes.")
