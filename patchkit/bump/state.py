"""A bump in progress, kept in the work folder."""

import base64
import shutil
from dataclasses import asdict, dataclass, field
from pathlib import Path

from patchkit.bump.carry import Resolution
from patchkit.errors import UsageError
from patchkit.recipe.source import Source
from patchkit.support.files import read_json, write_json
from patchkit.support.trees import Entry

FORMAT = 1


@dataclass
class BumpState:
    old: Source
    new: Source
    written_pin: str
    """The pin as it is to stand in the recipe: a tag may stay a tag."""
    mirror: str | None
    strict: bool
    conflict: str = ""
    """The key of the step whose markers are in the work tree."""
    skipped: list[str] = field(default_factory=list)
    resolutions: dict[str, Resolution] = field(default_factory=dict)
    final_files: dict[str, str | None] = field(default_factory=dict)
    """Set just before the recipe and patches are written: the ids that they will then have."""

    def save(self, folder: Path) -> None:
        resolutions = {
            key: {
                "basis": resolution.basis,
                "files": {
                    path: new and [new.mode, base64.b64encode(new.data).decode()]
                    for path, new in resolution.changes.items()
                },
            }
            for key, resolution in self.resolutions.items()
        }
        folder.mkdir(exist_ok=True)
        record = vars(self) | {"old": asdict(self.old), "new": asdict(self.new), "resolutions": resolutions}
        write_json(folder / "state.json", {"format": FORMAT, **record})

    @classmethod
    def load(cls, folder: Path) -> "BumpState | None":
        if not (folder / "state.json").exists():
            return None
        record = read_json(folder / "state.json")
        if record.pop("format", None) != FORMAT:
            raise UsageError(
                f"{folder} is damaged, or from a newer patchkit", "Upgrade patchkit, or delete that folder."
            )
        resolutions = {
            key: Resolution(
                {path: new and Entry(base64.b64decode(new[1]), new[0]) for path, new in saved["files"].items()},
                saved["basis"],
            )
            for key, saved in record["resolutions"].items()
        }
        record.update(old=Source(**record["old"]), new=Source(**record["new"]), resolutions=resolutions)
        return cls(**record)


def clear(folder: Path) -> None:
    (folder / "state.json").unlink(missing_ok=True)
    shutil.rmtree(folder, ignore_errors=True)
