"""The command line on which git runs no program of a repository's, and never acts on the caller's repository."""

import os
import re
from collections.abc import Collection

# Inside a git hook, the other GIT_ variables point at the repository that called it.
_KEPT = re.compile(
    r"GIT_(SSH\w*|SSL_\w+|PROXY_\w+|HTTP_\w+|CONFIG_(COUNT|KEY_\d+|VALUE_\d+|GLOBAL|SYSTEM|NOSYSTEM)|EXEC_PATH|PYTHON_\w+)"
)
_SETTINGS = (
    # Upkeep in the background would outlive the lock on a mirror.
    "gc.auto=0",
    "maintenance.auto=false",
    # A transfer that stands still for a minute is given up.
    "http.lowSpeedLimit=1",
    "http.lowSpeedTime=60",
    f"core.hooksPath={os.devnull}",
    "core.fsmonitor=",
)


def git_line(*arguments: str, kept: Collection[str] = ()) -> list[str]:
    """`kept` names the variables that the caller sets for git."""
    line = ["git"]
    for setting in _SETTINGS:
        line += ["-c", setting]
    unset = []
    for name in os.environ:
        if name.startswith("GIT_") and not _KEPT.fullmatch(name) and name not in kept:
            unset += ["-u", name]
    if unset:
        # Through env(1), since GitPython starts from os.environ and can leave no variable out.
        line = ["env", *unset, *line]
    return [*line, *arguments]


def submodule_settings(listing: str) -> dict[str, dict[str, str]]:
    """Each submodule's settings by its path, from `git config -z --list` on a .gitmodules file."""
    by_name: dict[str, dict[str, str]] = {}
    for row in listing.split("\0"):
        key, _, value = row.partition("\n")
        name, _, setting = key.rpartition(".")
        by_name.setdefault(name, {})[setting] = value
    return {settings["path"].rstrip("/"): settings for settings in by_name.values() if "path" in settings}
