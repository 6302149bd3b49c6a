"""Closing a driver, which may itself fail."""

import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import TypeVar

T = TypeVar("T")


@contextmanager
def opened(driver: AbstractContextManager[T], name: str) -> Iterator[T]:
    """A driver that fails to close takes nothing from the result, and hides no earlier error."""
    stack = ExitStack()
    try:
        yield stack.enter_context(driver)
    finally:
        try:
            stack.close()
        except Exception as error:
            warnings.warn(f"The {name} could not be closed: {error!r}", stacklevel=1)
