"""The Debian mirror and the download options of the host's apt, which mmdebstrap does not read."""

import re

from patchkit.support import process

_OWN_BUSINESS = re.compile(r"Acquire::(IndexTargets|Changelogs|cdrom|CompressionTypes|Languages|GzipIndexes|Snapshots)")
_LOOKS_LIKE_DEBIAN = re.compile(r"\S+/debian/? (sid|unstable|testing|stable|bullseye|bookworm|trixie|forky|duke) .*")


def host_mirror() -> str | None:
    """None where the host is no Debian; mmdebstrap then takes its own default."""
    fields = "$(REPO_URI) $(RELEASE) $(LABEL)"
    for extra in ([], ["--no-release-info"]):
        listing = process.run(process.Command(["apt-get", "indextargets", *extra, "--format", fields]), timeout=30)
        for line in listing.output.splitlines() if listing.ok else []:
            is_debian = _LOOKS_LIKE_DEBIAN.fullmatch(line) if extra else line.endswith(" Debian")
            # A snapshot or a CD holds one suite only.
            if is_debian and line.startswith("http") and "/archive/" not in line:
                return line.split()[0]
    return None


def host_options() -> list[str]:
    """Proxies, certificates and time-outs, as lines of apt.conf."""
    dump = process.run(process.Command(["apt-config", "dump"]), timeout=30)
    lines = [line for line in dump.output.splitlines() if line.startswith("Acquire::") and not line.endswith('"";')]
    return [line for line in lines if dump.ok and not _OWN_BUSINESS.match(line)]
