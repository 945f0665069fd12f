"""Runs git through GitPython, so that it never prompts and never acts on the caller's repository."""

import re
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from patchkit.errors import SourceError, raise_if_disk_full
from patchkit.support import process
from patchkit.support.files import decode
from patchkit.support.gitline import git_line

_UNATTENDED = {
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_ASKPASS": "",
    "SSH_ASKPASS_REQUIRE": "never",
    "GCM_INTERACTIVE": "never",
    "GIT_ALLOW_PROTOCOL": "file:git:http:https:ssh",
}
# git shows a server's Retry-After only in its trace of the headers, which goes to standard error.
_HEADER_TRACE = {"GIT_TRACE_CURL": "1", "GIT_TRACE_CURL_NO_DATA": "1"}
_TRACE_LINE = re.compile(r"(?m)^\d\d:\d\d:\d\d\.\d+ .*\n?")
_RETRY_AFTER = re.compile(r"(?i)Recv header: retry-after: *(.*)")


class GitFailure(Exception):
    """git's own words. `retry_after` is that header of a server's last answer, where it had one."""

    def __init__(self, said: str, retry_after: str = "") -> None:
        super().__init__(said)
        self.retry_after = retry_after


@contextmanager
def started(repository: Path, *arguments: str) -> Iterator["subprocess.Popen[bytes]"]:
    """git with three pipes, in a session of its own, where ssh finds no terminal to ask on."""
    try:
        import git as gitpython
    except ImportError:
        raise SourceError("git is not installed", "Install git, then run it again.") from None
    runner: Any = gitpython.Git(repository)
    variables = _UNATTENDED | _HEADER_TRACE
    handle = runner.execute(
        git_line(f"--git-dir={repository}", *arguments, kept=variables),
        env=variables,
        as_process=True,
        istream=subprocess.PIPE,
        start_new_session=True,
    )
    try:
        yield handle.proc
    finally:
        if handle.proc.poll() is None:
            process.stop(handle.proc)


def git(repository: Path, *arguments: str, timeout: float | None = None) -> str:
    return decode(git_bytes(repository, *arguments, timeout=timeout))


def git_bytes(repository: Path, *arguments: str, stdin: bytes = b"", timeout: float | None = None) -> bytes:
    with started(repository, *arguments) as child:
        try:
            output, errors = child.communicate(stdin, timeout=timeout)
        except subprocess.TimeoutExpired:
            raise GitFailure(f"no answer within {timeout} s") from None
    if child.returncode:
        raise _failure(decode(errors))
    return output


def _failure(errors: str) -> GitFailure:
    said = _TRACE_LINE.sub("", errors).strip()
    raise_if_disk_full(said)
    waits = _RETRY_AFTER.findall(errors) or [""]
    return GitFailure(said, waits[-1].strip())
