"""Strict reading of the YAML files that people write."""

import difflib
import math
from collections.abc import Collection
from pathlib import Path
from typing import Any, NoReturn

import numpy as np

from slotpush.core.errors import SlotpushError
from slotpush.core.formats.files import check_stamp, stamp
from slotpush.core.formats.yaml_text import read_yaml


class Fields:
    """One mapping of a file. Every complaint says where it is."""

    def __init__(self, content: Any, where: str, keys: Collection[str] | None) -> None:
        """`keys` are the only keys allowed; None allows any, for a format that is not ours."""
        self.where = where
        if not isinstance(content, dict):
            self.fail(f"expected `key: value` pairs{', such as ' + ', '.join(keys) if keys else ''}.")
        for key in content:
            if keys is not None and key not in keys:
                close = difflib.get_close_matches(key.lower(), keys, 1)
                hint = f"Did you mean `{close[0]}`?" if close else f"The keys are: {', '.join(keys)}."
                self.fail(f"unknown key `{key}`. {hint}")
        self._content = {key: value for key, value in content.items() if value not in ("", "~", "null")}

    @classmethod
    def read(cls, path: Path, kind: str, keys: Collection[str]) -> "Fields":
        """Open one of our files. People may leave out `format` and `version`, which then is 1."""
        content = read_yaml(path)
        if isinstance(content, dict):
            version = f"{content.pop('version', '1')!s:.60}"
            found = f"{content.pop('format', stamp(kind)['format'])!s:.60}"
            check_stamp(
                {"format": found, "version": int(version) if version.isdecimal() else version}, kind, path
            )
        return cls(content, str(path), keys)

    def __contains__(self, key: str) -> bool:
        return key in self._content

    def fail(self, problem: str) -> NoReturn:
        raise SlotpushError(f"{self.where}: {problem}")

    def raw(self, key: str) -> Any:
        if key not in self:
            self.fail(f"`{key}` is missing.")
        return self._content[key]

    def text(self, key: str, default: str | None = None) -> str:
        value = self.raw(key) if default is None or key in self else default
        if not isinstance(value, str):
            self.fail(f"`{key}` must be text. Put it in quotes.")
        return value.strip()

    def choice(self, key: str, choices: Collection[str], default: str | None = None) -> str:
        value = self.text(key, default).lower()
        if value not in choices:
            self.fail(f"`{key}` is {value!r}. Choose from: {', '.join(choices)}.")
        return value

    def number(
        self, key: str, low: float, high: float, unit: str = "", default: float | None = None
    ) -> float:
        if default is not None and key not in self:
            return default
        return self._number(self.raw(key), key, low, high, unit)

    def array(self, key: str, shape: tuple[int, ...], low: float, high: float, unit: str = "") -> np.ndarray:
        """Nested lists of numbers. A length of -1 in `shape` allows any."""

        def descend(value: Any, lengths: tuple[int, ...]) -> Any:
            if not lengths:
                return self._number(value, key, low, high, unit)
            if not isinstance(value, list) or not value or lengths[0] not in (-1, len(value)):
                wanted = " lists of ".join("several" if n < 0 else str(n) for n in shape)
                self.fail(f"`{key}` must be a list of {wanted} numbers, with commas between them.")
            return [descend(item, lengths[1:]) for item in value]

        return np.array(descend(self.raw(key), shape))

    def section(self, key: str, keys: Collection[str] | None) -> "Fields":
        return Fields(self._content.get(key, {}), f"{self.where}, {key}", keys)

    def entries(self, key: str, keys: Collection[str], limit: int, label: str = "name") -> list["Fields"]:
        """A list of mappings, each known by its `label` or its number. A missing list is empty."""
        items = self._content.get(key, [])
        if not isinstance(items, list):
            self.fail(f"`{key}` must be a list: start each entry with `- `.")
        if len(items) > limit:
            self.fail(f"`{key}` has {len(items)} entries, over the limit of {limit}.")
        names = [item.get(label) if isinstance(item, dict) else None for item in items]
        return [
            Fields(
                item, f"{self.where}, {key} entry {n}{f' ({name})' if isinstance(name, str) else ''}", keys
            )
            for n, (item, name) in enumerate(zip(items, names, strict=True), 1)
        ]

    def _parse(self, text: str) -> float:
        return float(text)

    def _number(self, value: Any, key: str, low: float, high: float, unit: str) -> float:
        try:
            number = self._parse(value.replace("\N{MINUS SIGN}", "-"))
        except (AttributeError, ValueError):
            shown = repr(value) if isinstance(value, str) else "a list or mapping"
            self.fail(f"`{key}` holds {shown}. Write a plain number, with a decimal point and no unit.")
        if not math.isfinite(number):
            self.fail(f"`{key}` is {value}, which is not a finite number.")
        if not low <= number <= high:
            hint = {"metres": " Is it in millimetres?", "radians": " Is it in degrees?"}.get(unit, "")
            too_large = abs(number) > max(abs(low), abs(high))
            self.fail(
                f"`{key}` is {value}, outside {low:.4g} to {high:.4g} {unit}".strip() + "." + hint * too_large
            )
        return number
