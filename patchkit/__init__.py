"""Keep llama.cpp forks working on AMD GPUs. docs/python-api.md describes what is exported here."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.2.0"

if TYPE_CHECKING:
    from patchkit.commands.apply import apply
    from patchkit.commands.bench import bench
    from patchkit.commands.bump import bump_pin
    from patchkit.commands.check import check
    from patchkit.commands.clean import clean
    from patchkit.commands.doctor import doctor
    from patchkit.commands.export import export
    from patchkit.commands.init import init
    from patchkit.commands.install import install_launchers
    from patchkit.commands.matrix import ListedJob, matrix
    from patchkit.commands.patch import patch
    from patchkit.commands.pick import pick
    from patchkit.commands.refresh import refresh
    from patchkit.commands.rollback import rollback
    from patchkit.commands.run import tool_command
    from patchkit.commands.scan import scan_hip
    from patchkit.commands.smoke import smoke_test
    from patchkit.commands.status import status
    from patchkit.commands.toolchain import install_toolchain, list_toolchains
    from patchkit.commands.verify import verify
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
    "bench",
    "bump_pin",
    "check",
    "clean",
    "doctor",
    "export",
    "init",
    "install_launchers",
    "install_toolchain",
    "list_toolchains",
    "matrix",
    "patch",
    "pick",
    "refresh",
    "rollback",
    "scan_hip",
    "smoke_test",
    "status",
    "tool_command",
    "verify",
]

# Imported on first use, so that importing patchkit costs nothing.
_MODULES = {
    "results": ["Check", "Finding", "HunkResult", "PatchResult", "Report", "State", "Status"],
    "errors": [name for name in __all__ if name.endswith("Error")],
    "events": ["Listener"],
    "project.options": ["Options"],
    "commands.apply": ["apply"],
    "commands.bump": ["bump_pin"],
    "commands.bench": ["bench"],
    "commands.rollback": ["rollback"],
    "commands.status": ["status"],
    "commands.check": ["check"],
    "commands.clean": ["clean"],
    "commands.doctor": ["doctor"],
    "commands.export": ["export"],
    "commands.init": ["init"],
    "commands.install": ["install_launchers"],
    "commands.matrix": ["ListedJob", "matrix"],
    "commands.patch": ["patch"],
    "commands.pick": ["pick"],
    "commands.refresh": ["refresh"],
    "commands.run": ["tool_command"],
    "commands.scan": ["scan_hip"],
    "commands.smoke": ["smoke_test"],
    "commands.toolchain": ["install_toolchain", "list_toolchains"],
    "commands.verify": ["verify"],
}


def __getattr__(name: str) -> Any:
    for module, names in _MODULES.items():
        if name in names:
            return getattr(import_module(f"patchkit.{module}"), name)
    raise AttributeError(f"module 'patchkit' has no attribute '{name}'")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
