"""Turns git's words for a failed fetch into a cause and a next step."""

import re
from typing import NamedTuple

from patchkit.errors import SourceError
from patchkit.recipe.arguments import is_remote
from patchkit.source.gitcommand import GitFailure
from patchkit.source.retries import PassingError, seconds_asked


class _Cause(NamedTuple):
    sign: str
    cause: str
    hint: str = ""
    """Empty where the cause may pass, so that it is tried again."""


# The first that fits counts: git ends many a refusal with the words for a dropped connection.
_CAUSES = (
    _Cause(r"(error:|HTTP) (429|5\d\d)\b", "the server is busy or failing"),
    _Cause(
        r"Authentication failed|could not read (Username|Password)|Permission denied|error: 40[13]",
        "the repository does not exist, or needs a login",
        "Check the address. For a private repository, set up a git credential helper or an ssh key.",
    ),
    _Cause(r"Host key verification", "its ssh host key is not known", "Connect to it once with ssh."),
    _Cause(
        r"not our ref|unadvertised object|does not support shallow",
        "the server does not give that commit by itself",
        "Give a mirror or a local clone with --source.",
    ),
    _Cause(
        r"not found|not appear to be a git repo|does not exist|error: 404|not valid: is this a git",
        "there is no git repository there",
        "Check the address.",
    ),
    _Cause(
        r"Empty reply|Connection (was )?(reset|closed)|(Recv|Send) failure|transfer closed|early EOF|hung up"
        r"|unexpected (disconnect|eof)|RPC failed; curl|bytes (missing|remaining)|non-properly terminated",
        "the connection was dropped",
    ),
    _Cause(
        r"resolve|connect|timed out|no answer|unreachable|too slow",
        "it cannot be reached",
        "Check the network, or give a mirror or a local clone with --source.",
    ),
)


def explained(failure: GitFailure, location: str) -> SourceError:
    said = str(failure)
    for sign, cause, hint in _CAUSES:
        if not re.search(sign, said, re.IGNORECASE):
            continue
        message = f"cannot fetch {location}: {cause}"
        if hint:
            return SourceError(message, hint, said)
        if is_remote(location):
            return PassingError(message, said, seconds_asked(failure.retry_after))
    return SourceError(f"cannot fetch {location}: git failed", "See git's message above.", said)
