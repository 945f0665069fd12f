"""The text of a new recipe."""

from patchkit.ggml.gpus import compact
from patchkit.recipe.editing import yaml_text
from patchkit.recipe.model import FORMAT
from patchkit.recipe.source import Source


def recipe_text(source: Source, patches: str | None, gpu_targets: tuple[str, ...]) -> str:
    values = {
        source.kind: (source.location, ""),
        "pin": (source.pin, "what is built; `patchkit bump` moves it"),
        "track": (source.track, "the branch that `bump` follows"),
        "sha256": (source.sha256, ""),
        "subdir": (source.subdir, "where the tree starts inside the source"),
    }
    lines = [
        f"  {key}: {yaml_text(value)}" + (f"  # {note}" if note else "")
        for key, (value, note) in values.items()
        if value
    ]
    return "\n".join(
        [
            "# A patchkit recipe. `patchkit apply THIS_FILE` fetches, patches, builds and smoke tests.",
            f"patchkit: {FORMAT}",
            "source:",
            *lines,
            "# Files or folders of diffs and rules. `patchkit scan --fix` and `patchkit refresh` add to them.",
            "patches:" + (f"\n  - {yaml_text(patches)}" if patches else ""),
            "build:",
            "  variant: hipblas  # or cpu, or cuda",
            "  # Used when no flag names a target and no AMD GPU is present.",
            f"  default_gpu_targets: [{', '.join(map(yaml_text, compact(gpu_targets)))}]",
            "  # targets: [llama-server]  # besides what the smoke test needs",
            "  # cmake: {LLAMA_OPENSSL: OFF}",
            "",
        ]
    )
