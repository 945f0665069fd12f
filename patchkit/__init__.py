"""Keep llama.cpp forks working on AMD GPUs. docs/python-api.md describes what is exported here."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

if TYPE_CHECKING:
    from patchkit.errors import (
        BuildError,
        PatchError,
        PatchkitError,
        SmokeError,
        SourceError,
        StorageError,
        ToolchainError,
        UsageError,
    )
    from patchkit.events import Listener
    from patchkit.pipeline.applying import apply
    from patchkit.pipeline.machine import doctor, install_toolchain
    from patchkit.pipeline.options import Options
    from patchkit.pipeline.patches import check, export, patch
    from patchkit.pipeline.running import tool_command
    from patchkit.pipeline.testing import smoke_test
    from patchkit.results import Check, Finding, HunkResult, PatchResult, Report, State, Status

__all__ = [
    "BuildError",
    "Check",
    "Finding",
    "HunkResult",
    "Listener",
    "Options",
    "PatchError",
    "PatchResult",
    "PatchkitError",
    "Report",
    "SmokeError",
    "SourceError",
    "State",
    "Status",
    "StorageError",
    "ToolchainError",
    "UsageError",
    "apply",
    "check",
    "doctor",
    "export",
    "install_toolchain",
    "patch",
    "smoke_test",
    "tool_command",
]

# Searched in order, on first use, so that importing patchkit costs nothing.
_HOMES = (
    "results",
    "errors",
    "events",
    "pipeline.options",
    "pipeline.patches",
    "pipeline.applying",
    "pipeline.running",
    "pipeline.testing",
    "pipeline.machine",
)


def __getattr__(name: str) -> Any:
    for home in _HOMES if name in __all__ else ():
        if hasattr(module := import_module(f"patchkit.{home}"), name):
            return getattr(module, name)
    raise AttributeError(f"module 'patchkit' has no attribute '{name}'")
