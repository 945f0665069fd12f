"""The name to print in a command that the user is to type."""

import shutil
import sys
from pathlib import Path

from patchkit.support.files import shown


def own_name() -> str:
    """As the user can type it: a virtual environment need not be on the PATH."""
    script = Path(sys.argv[0])
    if script.name == "patchkit" and not shutil.which("patchkit"):
        return shown(script)
    return "patchkit"
