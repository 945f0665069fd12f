"""The recipes and patches that ship with patchkit."""

from pathlib import Path

PACKAGE = Path(__file__).resolve().parent.parent


def bundled_root() -> Path:
    """The wheel has them inside the package; a checkout has them beside it."""
    inside = PACKAGE / "_bundled"
    if inside.is_dir():
        return inside
    return PACKAGE.parent


def bundled_recipes() -> dict[str, Path]:
    return {path.stem: path for path in sorted((bundled_root() / "recipes").glob("*.yaml"))}


def bundled_patches(name: str) -> Path | None:
    """The shipped folder or file that `name` stands for: `turboquant`, or `patches/turboquant`."""
    parts = Path(name).parts
    if parts[:1] == ("patches",):
        parts = parts[1:]
    if not parts or ".." in parts or Path(name).is_absolute():
        return None
    path = bundled_root().joinpath("patches", *parts)
    if path.exists():
        return path
    return None
