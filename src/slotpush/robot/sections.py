"""Reading the `camera` and `arm` sections of a setup file, whose keys depend on their driver."""

from pathlib import Path
from typing import Any

import yaml

from slotpush.core.errors import SlotpushError


def beside(setup_file: Path, name: str) -> Path:
    return setup_file.parent / Path(name).expanduser()


def typed_settings(path: Path, key: str) -> dict[str, Any]:
    """A section with YAML's own types, for code that is not ours. We read every value as text."""
    try:
        return next(filter(None, yaml.safe_load_all(path.read_bytes())))[key]
    except (yaml.YAMLError, ValueError) as error:
        raise SlotpushError(f"{path}, {key}: a value cannot be read ({error}). Put it in quotes.") from error
