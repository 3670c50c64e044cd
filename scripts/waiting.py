"""Waiting for a condition, so that nothing has to wait for a fixed time."""

import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")


def wait_until(condition: Callable[[], T], timeout: float = 30, what: str | None = None) -> T:
    """Poll `condition` and return its first true value, or raise TimeoutError."""
    deadline = time.monotonic() + timeout
    pause = 0.002
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout:g} s for {what or 'a condition'}; got {value!r}")
        time.sleep(pause)
        pause = min(pause * 1.5, 0.05)
    return value
