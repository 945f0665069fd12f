"""The recipes and patches that ship with patchkit."""

from pathlib import Path

PACKAGE = Path(__file__).resolve().parent.parent


def bundled_root() -> Path:
    """The wheel has them inside the package; a checkout has them beside it."""
    inside = PACKAGE / "_bundled"
    return inside if inside.is_dir() else PACKAGE.parent


def bundled_recipes() -> dict[str, Path]:
    return {path.stem: path for path in sorted((bundled_root() / "recipes").glob("*.yaml"))}


def bundled_patches(name: str) -> Path | None:
    """The shipped folder or file that `name` stands for: `turboquant`, or `patches/turboquant`."""
    parts = Path(name).parts
    inner = parts[1:] if parts[:1] == ("patches",) else parts
    path = bundled_root().joinpath("patches", *inner)
    return path if inner and ".." not in inner and not Path(name).is_absolute() and path.exists() else None
