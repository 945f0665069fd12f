"""A new virtual environment of the toolchain's Python, whose pip has the user's settings."""

import os
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from patchkit.build.folder import BuildFolder
from patchkit.errors import BuildError, ToolchainError, raise_if_disk_full
from patchkit.events import Recorder
from patchkit.source.pip_settings import pip_setting
from patchkit.support import process

_SETTINGS = ("index-url", "extra-index-url", "find-links", "trusted-host", "proxy")
_FILE_SETTINGS = ("cert", "client-cert", "constraint")
_CERTIFICATE_VARIABLES = ("REQUESTS_CA_BUNDLE", "SSL_CERT_FILE")


def python_in(environment: Path) -> Path:
    return environment / "bin/python"


@dataclass(frozen=True)
class PythonEnv:
    folder: Path
    built: BuildFolder
    offline: bool
    recorder: Recorder

    def create(self) -> None:
        self._venv(self.folder)

    def _venv(self, folder: Path, *flags: str) -> None:
        made = process.run(self.built.command([self.built.toolchain.python, "-m", "venv", *flags, folder]))
        if not made.ok:
            raise_if_disk_full(made.output)
            hint = "Install python3-venv. For a private toolchain, remove it and install it again."
            raise ToolchainError(
                f"the Python of {self.built.toolchain} cannot make a virtual environment", hint, made.tail()
            )

    def pip(self, arguments: Sequence[str | Path], env: Mapping[str, str] | None = None) -> process.Completed:
        variables = {**self._pip_variables(), **(env or {})}
        # -I, so that PYTHONPATH cannot supply what the environment lacks.
        command = self.built.command([python_in(self.folder), "-I", "-m", "pip", *arguments], variables)
        result = process.run(command, on_line=self.recorder.output)
        raise_if_disk_full(result.output)
        return result

    def install_apart(self, wheel: Path, folder: Path) -> Path:
        """Into another new environment, which has nothing else but its dependencies. Returns its site-packages."""
        self._venv(folder, "--without-pip")
        result = self.pip(["--python", python_in(folder), "install", "--no-compile", wheel])
        if not result.ok:
            hint = "Check the network and pip's settings: its dependencies come from the index."
            raise BuildError(f"{wheel.name} does not install", hint, result.tail())
        return min(folder.glob("lib/python*/site-packages"))

    def _pip_variables(self) -> dict[str, str]:
        """A private root has an /etc of its own, so it sees neither pip.conf nor the files that are named there."""
        settings = {name: pip_setting(name) for name in _SETTINGS}
        files = {name: pip_setting(name) for name in _FILE_SETTINGS}
        for variable in _CERTIFICATE_VARIABLES:
            files["cert"] = files["cert"] or os.environ.get(variable, "")
        for name, path in files.items():
            if os.path.isfile(path):
                settings[name] = str(shutil.copyfile(path, self.folder / f"pip-{name}"))
        if "constraint" in settings:  # pip splits this one at spaces
            settings["constraint"] = Path(settings["constraint"]).absolute().as_uri()
        settings |= {"no-input": "1", "disable-pip-version-check": "1", "progress-bar": "off", "user": "0"}
        if self.offline:
            settings["no-index"] = "1"
        variables = {f"PIP_{name.upper().replace('-', '_')}": value for name, value in settings.items() if value}
        if "cert" in settings:
            # These win over pip's own setting, and in a private root their paths name that root's files.
            variables |= dict.fromkeys(_CERTIFICATE_VARIABLES, settings["cert"])
        return variables
