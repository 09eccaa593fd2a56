"""A certificate for a server on loopback."""

import shutil
import subprocess

import pytest

COMMAND = """openssl req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out ca.pem
    -subj /CN=127.0.0.1 -addext subjectAltName=IP:127.0.0.1"""


def self_signed(folder):
    """The files of a new certificate and of its key."""
    if not shutil.which("openssl"):
        pytest.skip("needs openssl: apt-get install openssl")
    subprocess.run(COMMAND.split(), cwd=folder, check=True, capture_output=True)
    return folder / "ca.pem", folder / "key.pem"
