"""Schemas for the files that people write. pydantic checks them; its complaints are put in a user's words.

A validator of one value raises a `ValueError` that continues the key's name, such as "is too long."
A validator of a whole section raises one that stands by itself.
"""

import dataclasses
import difflib
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, ValidationError, model_validator

from slotpush.core.errors import SlotpushError, out_of_range, require
from slotpush.core.formats.files import check_stamp, stamp
from slotpush.core.formats.yaml_text import read_yaml

_LABELS = ("name", "object", "mark")  # the keys by which a list's entry is known
_NUMBER = "holds {shown}. Write a plain number, with a decimal point and no unit."
_LIST = "must be a list: start each entry with `- `."
_PAIRS = "must hold `key: value` pairs."
_FLAG = "is {shown}. Choose from: true, false."
_PROBLEMS = {
    "missing": "is missing.",
    "float_parsing": _NUMBER,
    "float_type": _NUMBER,
    "finite_number": "is {input}, which is not a finite number.",
    "string_type": "must be text. Put it in quotes.",
    "bool_parsing": _FLAG,
    "bool_type": _FLAG,
    "list_type": _LIST,
    "tuple_type": _LIST,
    "dict_type": _PAIRS,
    "too_long": "has {actual_length} entries, over the limit of {max_length}.",
    "too_short": "lists {actual_length}, but at least {min_length} are needed.",
}


class Section(BaseModel):
    """One mapping of a file. A key with no value counts as left out, and an unknown key is refused."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        str_strip_whitespace=True,
        allow_inf_nan=False,
        protected_namespaces=(),
        defer_build=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _keys(cls, content: Any) -> dict[str, Any]:
        return _given(content, cls.model_fields if cls.model_config["extra"] == "forbid" else None)


class OpenSection(Section):
    """A mapping that may hold other keys too, as another tool's file does."""

    model_config = ConfigDict(extra="ignore")


Schema = TypeVar("Schema", bound=Section)


def parse(schema: type[Schema], content: Any, where: object) -> Schema:
    """Check content against a schema. A complaint starts with `where`, and then names the place within."""
    try:
        return schema.model_validate(content)
    except ValidationError as error:
        raise SlotpushError(_explain(error.errors()[0], content, str(where))) from None


def read_file(schema: type[Schema], path: Path, kind: str) -> Schema:
    """Open one of our YAML files. People may leave out `format` and `version`, which then is 1."""
    content = read_yaml(path)
    if isinstance(content, dict):
        version = f"{content.pop('version', '1')!s:.60}"
        found = f"{content.pop('format', stamp(kind)['format'])!s:.60}"
        check_stamp(
            {"format": found, "version": int(version) if version.isdecimal() else version}, kind, path
        )
    return parse(schema, content, path)


@contextmanager
def located(where: object) -> Iterator[None]:
    """Start any complaint that the block raises with `where`."""
    try:
        yield
    except SlotpushError as error:
        raise SlotpushError(f"{where}: {error}") from error


def entry_place(where: object, key: object, index: int, label: object = None) -> str:
    """How a message names one entry of a list."""
    return f"{where}, {key} entry {index + 1}" + (f" ({label})" if isinstance(label, str) else "")


def within(low: float, high: float, unit: str = "") -> AfterValidator:
    def check(value: float) -> float:
        require(low <= value <= high, out_of_range(value, low, high, unit))
        return value

    return AfterValidator(check)


def length(*counts: int) -> BeforeValidator:
    """For a list of numbers."""

    def check(value: Any) -> Any:
        require(
            isinstance(value, list) and len(value) in counts,
            f"must be a list of {' or '.join(map(str, counts))} numbers, with commas between them.",
        )
        return value

    return BeforeValidator(check)


def one_of(choices: Collection[str]) -> AfterValidator:
    """For a word, in upper or lower case."""
    spellings = {choice.lower(): choice for choice in choices}

    def check(word: str) -> str:
        require(word.lower() in spellings, f"is {word!r}. Choose from: {', '.join(choices)}.")
        return spellings[word.lower()]

    return AfterValidator(check)


def keys_of(kind: type) -> BeforeValidator:
    """Lets a dataclass that checks its own values serve as a section."""
    return BeforeValidator(lambda content: _given(content, [key.name for key in dataclasses.fields(kind)]))


def _ascii_minus(value: Any) -> Any:
    return value.replace("\N{MINUS SIGN}", "-") if isinstance(value, str) else value


Number = Annotated[float, BeforeValidator(_ascii_minus)]
Coordinate = Annotated[Number, within(-2, 2, "metres")]  # on a table
Pair = Annotated[tuple[Coordinate, ...], length(2)]


class _NoMapping(ValueError):
    """About a section as a whole, although the value in its place is a text or a list."""


def _given(content: Any, keys: Collection[str] | None) -> dict[str, Any]:
    if not isinstance(content, dict):
        raise _NoMapping(f"expected `key: value` pairs{', such as ' + ', '.join(keys) if keys else ''}.")
    for key in content:
        if keys is not None and key not in keys:
            close = difflib.get_close_matches(key.lower(), keys, 1)
            hint = f"Did you mean `{close[0]}`?" if close else f"The keys are: {', '.join(keys)}."
            raise SlotpushError(f"unknown key `{key}`. {hint}")
    return {key: value for key, value in content.items() if not _blank(value)}


def _blank(value: Any) -> bool:
    return value is None or (isinstance(value, str) and value in ("", "~", "null"))


def _explain(error: Any, content: Any, where: str) -> str:
    steps, context, value = error["loc"], error.get("ctx", {}), error["input"]
    cause = context.get("error")
    keys = [index for index, step in enumerate(steps) if isinstance(step, str)]
    if not keys or isinstance(cause, _NoMapping) or (cause and isinstance(value, dict)):
        return f"{_place(where, steps, content)}: {cause or error['msg']}"
    shown = "a list or mapping" if isinstance(value, list | dict) else f"{value!r:.60}"
    wording = _PROBLEMS.get(error["type"], "is not valid ({msg}).")
    problem = cause or wording.format(**context, shown=shown, input=value, msg=error["msg"])
    return f"{_place(where, steps[: keys[-1]], content)}: `{steps[keys[-1]]}` {problem}"


def _place(where: str, steps: Sequence[str | int], content: Any) -> str:
    outer = where
    for before, step in zip((None, *steps), steps, strict=False):
        if isinstance(step, str):
            content = content.get(step) if isinstance(content, dict) else None
            outer, where = where, f"{where}, {step}"
        else:
            content = content[step] if isinstance(content, list) else None
            labels = [content[key] for key in _LABELS if isinstance(content, dict) and key in content]
            where = entry_place(outer, before, step, *labels[:1])
    return where
