"""A folder of llama.cpp binaries, and how to start them."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from patchkit.errors import raise_if_disk_full
from patchkit.faults.diagnosis import diagnose
from patchkit.support import process
from patchkit.toolchain.model import Toolchain

QUANTIZE, PERPLEXITY, BACKEND_OPS = "llama-quantize", "llama-perplexity", "test-backend-ops"
DEFAULT_TIMEOUT = 300.0


class Failed(Exception):
    """A check has failed, for the reason given."""


class Skipped(Exception):
    """A check cannot be made, for the reason given."""


def find_tool(folder: Path, name: str) -> Path | None:
    """Early releases had no `llama-` before their names."""
    return next((path for path in (folder / name, folder / name.removeprefix("llama-")) if path.is_file()), None)


@dataclass(frozen=True)
class Binaries:
    folder: Path
    scratch: Path
    toolchain: Toolchain = field(default_factory=Toolchain)
    timeout: float = DEFAULT_TIMEOUT

    def tool(self, name: str) -> Path:
        if path := find_tool(self.folder, name):
            return path
        raise Failed(f"{name} is not in {self.folder}")

    def run(self, argv: Sequence[str | Path], env: Mapping[str, str] | None = None) -> process.Completed:
        # LLAMA_ARG_ variables are hidden flags; a backtrace would attach a debugger to each crash.
        hidden = [word for name in os.environ if name.startswith("LLAMA_ARG_") for word in ("-u", name)]
        settings = [f"{name}={value}" for name, value in {"GGML_NO_BACKTRACE": "1", **(env or {})}.items()]
        starter = ["env", *hidden, *settings, "sh", "-c", 'exec "$@"', "sh"]
        result = process.run(self.toolchain.command([*starter, *argv], self.scratch, [self.folder]), self.timeout)
        raise_if_disk_full(result.output)
        return result


def tool_failed(name: str, result: process.Completed) -> Failed:
    lines = [line.strip() for line in result.output.splitlines() if line.strip()]
    telling = [line for line in lines if re.search(r"(?i)error|fail|assert|unsupported|invalid|not found", line)]
    telling = [line for line in telling if "failed to initialize" not in line]
    said = re.sub(r"^[\d.]+ [A-Z] ", "", (telling[:1] or lines[-1:] or ["it printed nothing"])[0])[:300]
    diagnosis = diagnose(result.output)
    cure = f" ({diagnosis.cause}. {diagnosis.cure})" if diagnosis else ""
    return Failed(f"{name} {result.ending}: {said}{cure}")
