"""The flags that commands share."""

import functools
import re
from collections.abc import Callable
from dataclasses import fields
from typing import Any

import click
from click.shell_completion import CompletionItem

from patchkit.cli.output.console import Console, Verbosity
from patchkit.project.options import Options
from patchkit.support.bundled import bundled_recipes

Function = Callable[..., Any]
Decorator = Callable[[Function], Function]


def comma_list(context: click.Context, flag: click.Parameter, given: tuple[str, ...]) -> list[str]:
    return [word for text in given for word in re.findall(r"[^,\s]+", text)]


def _defines(context: click.Context, flag: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    for text in given:
        if "=" not in text:
            raise click.BadParameter(f"'{text}' is not NAME=VALUE.")
    return {name: value for name, _, value in (text.partition("=") for text in given)}


def _complete_recipe(context: click.Context, argument: click.Parameter, typed: str) -> list[CompletionItem]:
    names = [CompletionItem(name) for name in bundled_recipes() if typed and name.startswith(typed)]
    return names or [CompletionItem(typed, type="file")]


def recipe_argument(name: str = "recipe", **settings: Any) -> Decorator:
    return click.argument(name, shell_complete=_complete_recipe, **settings)


def switch(name: str, help_text: str, variable: str | None = None) -> Decorator:
    return click.option(name, *filter(None, [variable]), is_flag=True, help=help_text)


WORK_DIR = click.option("--work-dir", type=click.Path(), metavar="DIR", help="Default: .patchkit/<recipe name>.")
MIRROR = click.option("--source", metavar="URL_OR_PATH", help="A mirror or local clone to fetch from.")
OFFLINE = switch("--offline", "Fail rather than use the network.")
SOURCE = (
    MIRROR,
    click.option("--ref", metavar="REF", help="A revision or version in place of the pin."),
    OFFLINE,
)
VARIANT = click.option("--variant", type=click.Choice(["hipblas", "cpu", "cuda"]), help="The back end.")
ROCM = click.option("--rocm", metavar="VERSION", help="The ROCm version to build with, or to assume.")
GPU_TARGETS = click.option(
    "--gpu-targets", multiple=True, metavar="LIST", help="The GPUs to build for, such as gfx1100,gfx103X."
)
SETTING = (VARIANT, ROCM, GPU_TARGETS)
DEFINE = click.option("-D", "defines", multiple=True, metavar="NAME=VALUE", callback=_defines, help="A CMake variable.")
JOBS = click.option(
    "-j",
    "--jobs",
    type=click.IntRange(1),
    metavar="N",
    help="How many compilers run at once. Default: the number of cores.",
)
ONLY = click.option("--only", metavar="JOB", help="One job of the recipe's matrix.")
STRICT = switch("--strict", "Fail if a patch is already there, or not needed.")
STRICT_OF_BUILDS = switch("--strict", "Fail on a latent fault, and if a patch is already there or not needed.")
THOROUGH = switch("--thorough", "Run every kernel instance that can be reached, and not a few of each template.")
REQUIRE_GPU = switch("--require-gpu", "Fail unless the smoke test ran on a GPU.")
BUILD_CHOICE = (WORK_DIR, VARIANT, GPU_TARGETS, ONLY)
RECIPE_FLAGS = (WORK_DIR, *SOURCE, *SETTING, DEFINE, ONLY)
_OUTPUT = (
    switch("--json", "Print one JSON document; progress goes to standard error.", "as_json"),
    click.option("-v", "--verbose", is_flag=True, help="Show every hunk and check, and the tools' output."),
    click.option("-q", "--quiet", is_flag=True, help="Show only warnings and errors."),
)


def command(name: str, *flags: Decorator) -> Callable[[Function], click.Command]:
    """A command whose function gets the console, then the shared flags as Options, then its own flags."""

    def decorate(function: Function) -> click.Command:
        @functools.wraps(function)
        def invoke(as_json: bool, verbose: bool, quiet: bool, **given: Any) -> None:
            console: Console = click.get_current_context().obj
            console.start(name, as_json, Verbosity(Verbosity.NORMAL + verbose - quiet))
            options = Options(**{field.name: given.pop(field.name) for field in fields(Options) if field.name in given})
            console.finish(function(console, options, **given))

        wrapped: Function = invoke
        for flag in reversed([*flags, *_OUTPUT]):
            wrapped = flag(wrapped)
        return click.command(name)(wrapped)

    return decorate


JUNIT = click.option(
    "--junit", type=click.Path(dir_okay=False), metavar="FILE", help="Also write the checks as JUnit XML."
)
