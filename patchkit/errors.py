"""Expected failures. Each class carries the exit code that the command line uses for it."""

import difflib
import re
from collections.abc import Iterable

from patchkit.results import Report

_URL_USER = re.compile(r"(?<=://)[^/\s]*@")
_URL_SECRET = re.compile(r"(?i)([?&][\w-]*(?:token|key|sig|secret|pass|credential|auth)[\w-]*=)[^&\s'\"]+")
_LONGEST_QUOTE = 200


def redact(text: str) -> str:
    """Hide the credentials of every URL in `text`."""
    return _URL_SECRET.sub(r"\1***", _URL_USER.sub("***@", text))


def suggest(typed: str, known: Iterable[str], limit: int = 16) -> str:
    """A sentence that guesses the typo, or else lists the choices."""
    by_lower = {name.lower(): name for name in known}
    close = difflib.get_close_matches(typed.lower(), by_lower, n=1)
    if close:
        return f"Did you mean '{by_lower[close[0]]}'?"
    names = list(by_lower.values())
    if not names:
        return "There are none to choose from."
    if len(names) > limit:
        names[limit:] = ["..."]
    return f"Choose from: {', '.join(names)}."


class PatchkitError(Exception):
    """`message` is the cause in one line, `detail` the evidence, and `hint` the next step.

    `cure` is set where the cause is a known fault of the source.
    """

    exit_code = 1

    def __init__(self, message: str, hint: str = "", detail: str = "", *, cure: str = "") -> None:
        self.message = " ".join(redact(message).splitlines())
        self.hint = redact(hint)
        self.detail = redact(detail).rstrip()
        self.cure = redact(cure)
        self.report = Report()
        super().__init__(self.message)


class UsageError(PatchkitError):
    """Bad usage, recipe or patch file."""

    exit_code = 2

    @classmethod
    def of_locale(cls, error: UnicodeEncodeError) -> "UsageError":
        return cls(
            f"{error.object[:_LONGEST_QUOTE]!r} cannot be written in this locale's encoding, {error.encoding}",
            "Run it with LC_ALL=C.UTF-8 or PYTHONUTF8=1.",
        )


class PatchError(PatchkitError):
    """A stale, ambiguous or conflicting patch."""

    exit_code = 3


class SourceError(PatchkitError):
    """The source could not be fetched or verified."""

    exit_code = 4


class ToolchainError(PatchkitError):
    """The toolchain is missing or unfit."""

    exit_code = 5


class BuildError(PatchkitError):
    """The scan, the preflight or the build failed."""

    exit_code = 6


class SmokeError(PatchkitError):
    """A smoke test failed."""

    exit_code = 7


class StorageError(PatchkitError):
    """A full disk or a denied write."""

    exit_code = 8

    @classmethod
    def of(cls, error: OSError) -> "StorageError":
        message = str(error.strerror or error)
        if error.filename:
            message += f": {error.filename}"
        return cls(message, "Free some disk or fix the permissions, then run it again.")


def raise_if_disk_full(tool_output: str) -> None:
    """A tool that ran out of disk is not a fault of the source or the toolchain."""
    for sign in ("No space left on device", "Disk quota exceeded"):
        if sign in tool_output:
            raise StorageError(sign, "Free some disk, then run it again.")
