"""Archives, and recipes that name them."""

import hashlib
import io
import tarfile
from pathlib import Path

from helpers import write

SRC = Path(".patchkit/r/src")


def source(**keys):
    lines = "".join(f"  {key}: {value}\n" for key, value in keys.items())
    return write(".", {"r.yaml": f"patchkit: 1\nsource:\n{lines}"}) / "r.yaml"


def sha256(name):
    return hashlib.sha256(Path(name).read_bytes()).hexdigest()


def tar(name, members, compression="gz"):
    """A member is its content, or a TarInfo's attributes."""
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    with tarfile.open(name, f"w:{compression}") as archive:
        for path, content in members.items():
            member = tarfile.TarInfo(path)
            if isinstance(content, dict):
                for attribute, value in content.items():
                    setattr(member, attribute, value)
                archive.addfile(member)
            else:
                member.size = len(content)
                archive.addfile(member, io.BytesIO(content))
    return sha256(name)


def index_with(folder, releases):
    digests = {
        v: tar(f"{folder}/toy/toy-{v}.tar.gz", {f"toy-{v}/{n}": d for n, d in files.items()})
        for v, files in releases.items()
    }
    write(
        folder,
        {
            "toy/index.html": "".join(
                f'<a href="toy-{v}.tar.gz#sha256={d}">toy-{v}.tar.gz</a>' for v, d in digests.items()
            )
        },
    )
    return digests
