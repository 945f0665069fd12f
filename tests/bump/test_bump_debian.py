"""Debian's own patch series for ggml, carried from each version that Debian's archive has to the next."""

import itertools
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from archives import sha256
from helpers import contents, missing, need, write

from patchkit.cli.main import run
from patchkit.toolchain.providers.debian.apt import host_mirror

pytestmark = pytest.mark.slow
SUITES = ("trixie-backports", "forky", "sid", "experimental")


def apt(tool, *arguments, folder="."):
    """With source lists of its own. Nothing that it fetches is installed or run, so no key is asked for."""
    home = Path("apt").absolute()
    settings = {
        "Etc::sourcelist": "sources.list",
        "Etc::sourceparts": "none",
        "State::lists": "lists",
        "Cache": "cache",
    }
    options = [f"-oDir::{name}={home / path}" for name, path in settings.items()]
    return subprocess.run([tool, *options, *arguments], cwd=folder, capture_output=True, text=True)


def debian_versions():
    """Folders that hold orig.tar.gz and debian/, oldest first. Not every listed version is on every mirror."""
    need("apt-get", "git")
    mirror = host_mirror() or missing("a Debian mirror")
    lines = "".join(f"deb-src [trusted=yes] {mirror} {suite} main\n" for suite in SUITES)
    write("apt", {"sources.list": lines, "lists/partial/.keep": "", "cache/archives/partial/.keep": ""})
    apt("apt-get", "update")
    found = {}
    for version in re.findall(r"(?m)^Version: (\S+)", apt("apt-cache", "showsrc", "ggml").stdout):
        upstream = version.partition("-")[0]
        folder = write(f"versions/{version}", {".keep": ""})
        if upstream not in found and not apt("apt-get", "source", "-d", f"ggml={version}", folder=folder).returncode:
            shutil.unpack_archive(*folder.glob("*.debian.tar.xz"), folder)
            found[upstream] = folder.absolute()
    return [found[upstream] for upstream in sorted(found, key=lambda text: list(map(int, re.findall(r"\d+", text))))]


def original(version):
    (archive,) = version.glob("*.orig.tar.*z")
    return archive


def recipe_for(version):
    shutil.copytree(version / "debian/patches", "p")
    source = f"source: {{archive: '{original(version)}', sha256: {sha256(original(version))}}}"
    write(".", {"r.yaml": f"patchkit: 1\n{source}\npatches: [p]\n"})


def changed_lines(patch):
    """What it adds and removes, in no order and with no context."""
    return sorted(line for line in patch.read_text().splitlines() if re.match(r"[-+](?![-+]{2} )\s*\S", line))


def test_debians_series_across_its_versions(cli, monkeypatch, tmp_path):
    versions = debian_versions()
    if len(versions) < 2:
        missing("two versions of ggml in Debian's archive")
    compared = 0
    for old, new in itertools.pairwise(versions):
        monkeypatch.chdir(write(tmp_path / f"from-{old.name}", {".keep": ""}))
        recipe_for(old)
        code = run(["bump", "r.yaml", "--to", str(original(new))])
        while code == 3:
            code = run(["bump", "r.yaml", "--skip"])
        assert code == 0
        cli("apply", "r.yaml", "--until", "patch", "--strict")
        assert not any(b"<<<<<<< upstream" in entry.data for entry in contents(".patchkit/r/src").values())

        # Where Debian's maintainers kept a patch's changes as they were, it must come out with the same ones.
        for before in (old / "debian/patches").glob("*.patch"):
            after = new / "debian/patches" / before.name
            if after.exists() and changed_lines(before) == changed_lines(after):
                assert changed_lines(Path("p", before.name)) == changed_lines(after), before.name
                compared += 1
    assert compared >= len(versions) - 1
