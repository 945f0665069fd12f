"""Keep llama.cpp forks working on AMD GPUs. docs/python-api.md describes what is exported here."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

if TYPE_CHECKING:
    from patchkit.commands.apply import apply
    from patchkit.commands.bump import bump_pin
    from patchkit.commands.check import check
    from patchkit.commands.clean import clean
    from patchkit.commands.doctor import doctor
    from patchkit.commands.export import export
    from patchkit.commands.init import init
    from patchkit.commands.matrix import ListedJob, matrix
    from patchkit.commands.patch import patch
    from patchkit.commands.refresh import refresh
    from patchkit.commands.run import tool_command
    from patchkit.commands.scan import scan_hip
    from patchkit.commands.smoke import smoke_test
    from patchkit.commands.toolchain import install_toolchain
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
    from patchkit.project.options import Options
    from patchkit.results import Check, Finding, HunkResult, PatchResult, Report, State, Status

__all__ = [
    "BuildError",
    "Check",
    "Finding",
    "HunkResult",
    "ListedJob",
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
    "bump_pin",
    "check",
    "clean",
    "doctor",
    "export",
    "init",
    "install_toolchain",
    "matrix",
    "patch",
    "refresh",
    "scan_hip",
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
    "pipeline.scanning",
    "pipeline.bumping",
    "pipeline.refreshing",
    "pipeline.initialising",
    "pipeline.matrices",
    "pipeline.cleaning",
)


def __getattr__(name: str) -> Any:
    for home in _HOMES if name in __all__ else ():
        if hasattr(module := import_module(f"patchkit.{home}"), name):
            return getattr(module, name)
    raise AttributeError(f"module 'patchkit' has no attribute '{name}'")
