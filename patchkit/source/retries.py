"""How often, and after how long, a busy server or a dropped connection is tried again."""

import time
from collections.abc import Callable
from typing import TypeVar

from patchkit.errors import SourceError
from patchkit.events import Recorder

# Enough to outlast a server's restart, and a server that stays down is still reported within seconds.
RETRIES = 4
FIRST_WAIT_SECONDS = 0.5
"""Each further wait is twice the one before."""
LONGEST_WAIT_SECONDS = 120
"""A server that asks for more is not waited for: the user is told to come back."""
LATER = "Try again later, or give a mirror or a local copy with --source."

Result = TypeVar("Result")


class PassingError(SourceError):
    """A failure that another attempt may not have. `wait` is how many seconds the server asked for."""

    def __init__(self, message: str, detail: str = "", wait: float = 0) -> None:
        super().__init__(message, later_hint(wait), detail)
        self.wait = wait


def later_hint(wait: float) -> str:
    if wait > LONGEST_WAIT_SECONDS:
        return f"The server asks to wait {wait:.0f} s. {LATER}"
    return LATER


def seconds_asked(retry_after: str) -> float:
    """The value of a Retry-After header, which may be a date. 0 where it is neither that nor a number."""
    import urllib3

    try:
        return urllib3.Retry().parse_retry_after(retry_after)
    except (urllib3.exceptions.InvalidHeader, ValueError, OverflowError):
        return 0


def with_retries(attempt: Callable[[], Result], recorder: Recorder) -> Result:
    """For what urllib3's Retry cannot repeat: a run of git, or a body that breaks off."""
    for number in range(RETRIES):
        try:
            return attempt()
        except PassingError as error:
            if error.wait > LONGEST_WAIT_SECONDS:
                raise
            wait = max(error.wait, FIRST_WAIT_SECONDS * 2**number)
            recorder.info(f"{error.message}; trying again in {wait:.1f} s")
            time.sleep(wait)
    return attempt()
