"""A real MIT Kerberos KDC on loopback, with two realms that trust each other."""

import os
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

import pytest

from tests.crawling.servers import free_port, listens, program, running, wait_until

REALM, PARTNER = "SHOP.TEST", "PARTNER.TEST"
HOST = "127.0.0.1"
CONFIGURATION = """
[libdefaults]
default_realm = SHOP.TEST
dns_lookup_kdc = false
dns_lookup_realm = false
dns_canonicalize_hostname = false
qualify_shortname = ""
rdns = false
udp_preference_limit = 1
[domain_realm]
127.0.0.1 = SHOP.TEST
[realms]
"""
REALM_CONFIGURATION = """{realm} = {{
kdc = 127.0.0.1:{port}
kdc_listen = 127.0.0.1:{port}
kdc_tcp_listen = 127.0.0.1:{port}
database_name = {folder}/{realm}
key_stash_file = {folder}/{realm}.key
}}
"""


def require_kerberos():
    if not find_spec("gssapi"):
        pytest.skip("Needs gssapi: apt-get install gcc libkrb5-dev; make .venv/kerberos.installed")
    for name, package in (("krb5kdc", "kdc"), ("kadmin.local", "admin-server"), ("kinit", "user")):
        program(name, f"krb5-{package}")


@dataclass
class Kdc:
    folder: Path

    def admin(self, *commands, realm=REALM):
        kadmin = program("kadmin.local", "krb5-admin-server")
        text = "\n".join(commands)
        subprocess.run(
            [kadmin, "-r", realm], input=text, text=True, check=True, capture_output=True
        )

    def add(self, name, *principals, realm=REALM):
        """Add principals, and return the keytab `name` that has their keys."""
        keytab = self.folder / f"{name}.keytab"
        steps = (f"addprinc -randkey {one}\nktadd -k {keytab} {one}" for one in principals)
        self.admin(*steps, realm=realm)
        return keytab

    def kinit(self, principal, *options):
        """Replace this process's ticket with that of a user in the keytab `users`."""
        kinit = [program("kinit", "krb5-user"), "-k", "-t", self.folder / "users.keytab"]
        subprocess.run([*kinit, *options, principal], check=True)

    def kdestroy(self):
        (self.folder / "ticket").unlink(missing_ok=True)


@contextmanager
def kdc(folder):
    """While it runs, this process and its children know no other realm, keytab or ticket."""
    ports, made = {REALM: free_port(), PARTNER: free_port()}, Kdc(folder)
    realms = (REALM_CONFIGURATION.format(realm=r, port=ports[r], folder=folder) for r in ports)
    (folder / "krb5.conf").write_text(CONFIGURATION + "".join(realms))
    places = {
        **dict.fromkeys(("KRB5_CONFIG", "KRB5_KDC_PROFILE"), "krb5.conf"),
        **dict.fromkeys(("KRB5_KTNAME", "KRB5_CLIENT_KTNAME"), "no.keytab"),
        "KRB5CCNAME": "ticket",
        "KRB5RCACHEDIR": "",
    }
    with pytest.MonkeyPatch.context() as patch:
        for name, place in places.items():
            patch.setenv(name, os.fspath(folder / place))
        for realm in ports:
            create = [program("kdb5_util", "krb5-kdc"), "-r", realm, "create", "-s", "-P", "fake"]
            subprocess.run(create, check=True, capture_output=True)
            made.admin(f"addprinc -pw fake krbtgt/{REALM}@{PARTNER}", realm=realm)
        with running([program("krb5kdc", "krb5-kdc"), "-n", "-r", REALM, "-r", PARTNER]) as server:
            wait_until(lambda: all(map(listens, ports.values())), server)
            yield made
