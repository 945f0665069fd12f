"""An archive gives its whole tree, or is refused."""

import random
import tarfile
import tracemalloc
import zipfile
from pathlib import Path

import pytest
from archives import SRC, sha256, source, tar
from helpers import contents

from patchkit.errors import SourceError
from patchkit.events import Recorder
from patchkit.recipe.source import Source, SourceKind
from patchkit.source.fetch import Fetcher
from patchkit.support.limits import MIB

MEMBERS = {f"top/{name}": random.Random(name).randbytes(700) for name in "abc"}
SECOND_HEADER = 3 * tarfile.BLOCKSIZE


def pack(kind):
    if kind == "zip":
        with zipfile.ZipFile("a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
            for name, data in MEMBERS.items():
                archive.writestr(name, data)
        return Path("a.zip")
    name = f"a.tar.{kind}".rstrip(".")
    tar(name, MEMBERS, kind)
    return Path(name)


def fetch(path):
    return Fetcher(Recorder()).fetch(Source(SourceKind.ARCHIVE, str(path.absolute()))).tree


def flipped(data, at):
    return data[:at] + bytes([data[at] ^ 0x55]) + data[at + 1 :]


@pytest.mark.parametrize("kind", ["gz", "bz2", "xz", "zip"])
def test_no_cut_or_changed_byte_gives_another_tree(kind):
    path = pack(kind)
    good = path.read_bytes()
    expected = fetch(path).manifest
    assert sorted(expected) == ["a", "b", "c"]
    for at in [*range(0, len(good), 97), *range(len(good) - 180, len(good), 7)]:
        path.write_bytes(good[:at])
        with pytest.raises(SourceError):
            fetch(path)
        path.write_bytes(flipped(good, at))
        try:
            ids = {name: stamp.id for name, stamp in fetch(path).manifest.items()}
        except SourceError:
            continue
        # No checksum covers a date or a comment.
        assert ids == {name: stamp.id for name, stamp in expected.items()}, at


DAMAGE = {
    "a bad header": lambda data: flipped(data, SECOND_HEADER + 3),
    "a zeroed header": lambda data: data[:SECOND_HEADER] + bytes(512) + data[SECOND_HEADER + 512 :],
    "cut between members": lambda data: data[:SECOND_HEADER],
    "cut in a header": lambda data: data[: SECOND_HEADER + 100],
    "cut in a member": lambda data: data[: SECOND_HEADER + 600],
    "two joined": lambda data: data + data,
    "only zeros": lambda data: bytes(len(data)),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_tar_is_never_pinned(cli, damage):
    path = pack("")
    path.write_bytes(DAMAGE[damage](path.read_bytes()))
    assert "damaged, cut short" in cli("init", path, "-o", "r.yaml", code=4).text
    assert not Path("r.yaml").exists()
    assert not list(Path("cache/sources").iterdir())


def test_a_large_member_is_streamed():
    size = 40 * MIB
    with tarfile.open("big.tar.gz", "w:gz", compresslevel=1) as archive, open("/dev/zero", "rb") as zeros:
        member = tarfile.TarInfo("big")
        member.size = size
        archive.addfile(member, zeros)
        link = tarfile.TarInfo("again")
        link.type = tarfile.LNKTYPE
        link.linkname = "big"
        archive.addfile(link)
    fetch(pack("gz"))  # so that imports do not count
    tracemalloc.start()
    try:
        fetch(Path("big.tar.gz")).copy("again", Path("copy"))
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert Path("copy").stat().st_size == size
    assert peak < size / 4


def test_what_macos_adds_hides_no_top_folder(cli):
    attributes = b"\0\5\x16\7" + bytes(20)
    members = {"._top": b"x", ".DS_Store": b"x", "top/a.cu": b"a", "top/._a.cu": attributes, "top/._kept": b"text"}
    tar("a.tgz", members)
    cli("apply", source(archive="a.tgz", sha256=sha256("a.tgz")))
    assert {path: entry.data for path, entry in contents(SRC).items()} == {"a.cu": b"a", "._kept": b"text"}
