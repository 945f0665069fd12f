"""The index, certificates and proxy that the user has given to pip."""

import configparser
import os
import sys
from contextlib import suppress
from pathlib import Path

import platformdirs


def _config_files() -> list[Path]:
    """Weakest first, as pip reads them."""
    chosen = os.environ.get("PIP_CONFIG_FILE")
    if chosen == os.devnull:
        return []
    name = "pip.ini" if sys.platform == "win32" else "pip.conf"
    site = platformdirs.site_config_dir("pip", appauthor=False, multipath=True).split(os.pathsep)
    user = [
        Path(os.path.expanduser("~/.pip")),
        platformdirs.user_config_path("pip", appauthor=False, roaming=True),
    ]
    folders = [*map(Path, site), Path("/etc"), *user, Path(sys.prefix)]
    files = [folder / name for folder in folders]
    if chosen:
        files.append(Path(chosen))
    return files


def pip_setting(name: str) -> str:
    """For instance `index-url`; empty where it is not set."""
    if value := os.environ.get("PIP_" + name.upper().replace("-", "_")):
        return value
    parser = configparser.RawConfigParser()
    for path in _config_files():
        with suppress(configparser.Error, UnicodeDecodeError):
            parser.read(path)
    for section in ("download", "install", "global"):
        for key in (name, name.replace("-", "_")):
            if value := parser.get(section, key, fallback=""):
                return value
    return ""
