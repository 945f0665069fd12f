"""Runs git through GitPython, so that it never prompts and never acts on the caller's repository."""

import os
import re
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from patchkit.errors import SourceError, raise_if_disk_full
from patchkit.support import process
from patchkit.support.files import decode

# Inside a git hook, the other GIT_ variables point at the repository that called it.
_KEPT = re.compile(
    r"GIT_(SSH\w*|SSL_\w+|PROXY_\w+|HTTP_\w+|CONFIG_(COUNT|KEY_\d+|VALUE_\d+|GLOBAL|SYSTEM|NOSYSTEM)|EXEC_PATH|PYTHON_\w+)"
)
_UNATTENDED = {
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_ASKPASS": "",
    "SSH_ASKPASS_REQUIRE": "never",
    "GCM_INTERACTIVE": "never",
    "GIT_ALLOW_PROTOCOL": "file:git:http:https:ssh",
}
_SETTINGS = (
    "gc.auto=0",
    "maintenance.auto=false",
    "http.lowSpeedLimit=1",
    "http.lowSpeedTime=60",
    f"core.hooksPath={os.devnull}",
)


class GitFailure(Exception):
    """git's own words."""


@contextmanager
def _without_inherited_variables() -> Iterator[None]:
    """GitPython always starts from os.environ, and has no way to leave a variable out."""
    hidden = {
        name: os.environ.pop(name) for name in list(os.environ) if name.startswith("GIT_") and not _KEPT.fullmatch(name)
    }
    try:
        yield
    finally:
        os.environ.update(hidden)


@contextmanager
def started(repository: Path, *arguments: str) -> Iterator["subprocess.Popen[bytes]"]:
    """git with three pipes, in a session of its own, where ssh finds no terminal to ask on."""
    settings = [word for setting in _SETTINGS for word in ("-c", setting)]
    with _without_inherited_variables():
        try:
            import git as gitpython
        except ImportError:
            raise SourceError("git is not installed", "Install git, then run it again.") from None
        runner: Any = gitpython.Git(repository)
        handle = runner.execute(
            ["git", f"--git-dir={repository}", *settings, *arguments],
            as_process=True,
            istream=subprocess.PIPE,
            env=_UNATTENDED,
            start_new_session=True,
        )
    try:
        yield handle.proc
    finally:
        if handle.proc.poll() is None:
            process.stop(handle.proc)


def git(repository: Path, *arguments: str, timeout: float | None = None) -> str:
    with started(repository, *arguments) as child:
        try:
            output, errors = child.communicate(timeout=timeout)
        except subprocess.TimeoutExpired:
            raise GitFailure(f"no answer within {timeout} s") from None
    if child.returncode:
        raise_if_disk_full(decode(errors))
        raise GitFailure(decode(errors).strip())
    return decode(output)
