"""The checks that only some projects can take. Each suite is one file, and is listed here."""

from collections.abc import Callable

from patchkit.smoke.suites.commands import CommandSuite
from patchkit.smoke.suites.llama import LlamaSuite
from patchkit.smoke.suites.protocol import Subject, Suite
from patchkit.smoke.suites.server import ServerSuite
from patchkit.smoke.suites.wheel import WheelSuite

SUITES: tuple[Callable[[Subject], Suite], ...] = (LlamaSuite, ServerSuite, WheelSuite, CommandSuite)
"""In order of their evidence: the first that shows a GPU in use gives the verdict on GPU execution."""
