"""The one exception for mistakes that a user can mend."""

from collections.abc import Collection
from numbers import Real


class SlotpushError(ValueError):
    """Bad input. The message names the cause and the mend; the command prints it and exits with 2."""


def require(condition: object, message: str) -> None:
    if not condition:
        raise SlotpushError(message)


def require_choice(what: str, value: object, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise SlotpushError(f"Unknown {what} {value!r}. Choose from: {', '.join(choices)}.")


def out_of_range(value: float, low: float, high: float, unit: str = "") -> str:
    """The rest of a sentence that starts with the value's name."""
    hint = {"metres": " Is it in millimetres?", "radians": " Is it in degrees?"}.get(unit, "")
    too_large = abs(value) > max(abs(low), abs(high))
    return f"is {value:g}, outside {low:.4g} to {high:.4g} {unit}".strip() + "." + hint * too_large


def require_within(what: str, value: object, low: float, high: float, unit: str = "") -> None:
    if not isinstance(value, Real):
        raise SlotpushError(f"{what} is {value!r:.60}. Give a number.")
    require(low <= float(value) <= high, f"{what} {out_of_range(float(value), low, high, unit)}")
