"""The text of a new recipe."""

from collections.abc import Iterable

from patchkit.ggml.gpus import compact
from patchkit.recipe.build import Build
from patchkit.recipe.editing import yaml_text
from patchkit.recipe.model import FORMAT
from patchkit.recipe.source import Source


def recipe_text(source: Source, patches: str | None, build: Build) -> str:
    lines = [
        "# A patchkit recipe. `patchkit apply THIS_FILE` fetches, patches, builds and smoke tests.",
        f"patchkit: {FORMAT}",
        "source:",
        *_key(source.kind, source.location),
        *_key("pin", source.pin, "what is built; `patchkit bump` moves it"),
        *_key("track", source.track, "the branch that `bump` follows"),
        *_key("sha256", source.sha256),
        *_key("subdir", source.subdir, "where the tree starts inside the source"),
        "# Files or folders of diffs and rules. `patchkit scan --fix` and `patchkit refresh` add to them.",
        "patches:",
    ]
    if patches:
        lines.append(f"  - {yaml_text(patches)}")
    lines += [
        "build:",
        "  variant: hipblas  # or cpu, or cuda",
        "  # Used when no flag names a target and no AMD GPU is present.",
        f"  default_gpu_targets: {_list(compact(build.default_gpu_targets))}",
        *_key("rocm", build.rocm, "the scan found code that an older ROCm refuses"),
        f"  targets: {_list(build.targets)}  # besides what the smoke test needs",
        "  # cmake: {LLAMA_OPENSSL: OFF}",
    ]
    return "".join(f"{line}\n" for line in lines)


def _key(name: str, value: str, comment: str = "") -> list[str]:
    """Its line, or none where it has no value."""
    if not value:
        return []
    line = f"  {name}: {yaml_text(value)}"
    if comment:
        line += f"  # {comment}"
    return [line]


def _list(values: Iterable[str]) -> str:
    return f"[{', '.join(map(yaml_text, values))}]"
