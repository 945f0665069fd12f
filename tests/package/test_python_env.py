"""pip inside a private toolchain, with the user's settings."""

from pathlib import Path

from helpers import write

from patchkit.build.folder import BuildFolder
from patchkit.events import Recorder
from patchkit.package.python_env import PythonEnv
from patchkit.recipe.build import Build


def test_every_way_to_name_certificates_leads_to_the_users(rocm, monkeypatch, tmp_path):
    """The root has a bundle of its own at the usual path, and requests prefers its variable to pip's setting."""
    script = '#!/bin/sh\ncat "$PIP_CERT" "$REQUESTS_CA_BUNDLE" "$SSL_CERT_FILE"\n'
    write(".", {"mine.pem": "mine\n", "env/bin/python": script})
    Path("env/bin/python").chmod(0o755)
    monkeypatch.setenv("PIP_CERT", str(tmp_path / "mine.pem"))
    for variable in ("REQUESTS_CA_BUNDLE", "SSL_CERT_FILE"):
        monkeypatch.setenv(variable, "/etc/ssl/certs/ca-certificates.crt")
    built = BuildFolder(Build(), rocm, tmp_path / "src", tmp_path)
    assert PythonEnv(tmp_path / "env", built, False, Recorder()).pip([]).output == "mine\n" * 3
