"""A throwaway PostgreSQL cluster on loopback."""

import itertools
import os
import secrets
import shutil
import signal
import subprocess
import tempfile
from contextlib import closing
from pathlib import Path

import psycopg2

from tests.support.machine import free_port, missing, wait_until


def _programs_folder():
    on_path = shutil.which("initdb")
    found = [Path(on_path).resolve()] if on_path else sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    if not found:
        missing("PostgreSQL", "Install its server (`apt install postgresql`) or put `initdb` on the PATH.")
    return found[-1].parent


class Postgres:
    """Use it in a `with` block. A test that stops the server makes a cluster of its own."""

    def __init__(self, **server_settings):
        self.programs = _programs_folder()
        self.port = free_port()
        self.password = secrets.token_hex(8)
        self._settings = {"fsync": "off", "listen_addresses": "127.0.0.1", "unix_socket_directories": ""}
        self._settings |= {"port": self.port, **server_settings}
        self._user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root
        self._numbers = itertools.count(1)

    def __enter__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="apcp-postgres-"))
        if self._user:
            shutil.chown(self.folder, self._user)
        (self.folder / "password").write_text(self.password)
        options = ["--username=postgres", "--pwfile=password", "--auth=md5", "--encoding=UTF8", "--no-locale"]
        if self._launch("initdb", "--no-sync", *options).wait():
            raise RuntimeError((self.folder / "log").read_text())
        self.start()
        return self

    def __exit__(self, *_):
        self.stop(crash=True)
        shutil.rmtree(self.folder)

    def start(self):
        self._server = self._launch("postgres", *(f"--{name}={value}" for name, value in self._settings.items()))
        wait_until(self._answers, "PostgreSQL to start", every=0.05)

    def stop(self, *, crash=False):
        """With `crash`, nothing is written out, and the next start recovers from the log."""
        self._server.send_signal(signal.SIGQUIT if crash else signal.SIGINT)
        self._server.wait()

    def url(self, database, user="postgres", password=None):
        return f"postgresql+psycopg2://{user}:{password or self.password}@127.0.0.1:{self.port}/{database}"

    def create_database(self, template="template1"):
        """The URL of a new database."""
        name = f"test_{next(self._numbers)}"
        self.execute(f"CREATE DATABASE {name} TEMPLATE {template}")
        return self.url(name)

    def drop_database(self, url):
        self.execute(f"DROP DATABASE {url.rpartition('/')[2]} WITH (FORCE)")

    def execute(self, statement):
        with closing(psycopg2.connect(self.url("postgres").replace("+psycopg2", ""))) as connection:
            connection.autocommit = True
            connection.cursor().execute(statement)

    def _launch(self, name, *options):
        with (self.folder / "log").open("a") as log:
            command = [self.programs / name, "-D", self.folder / "data", *options]
            return subprocess.Popen(command, cwd=self.folder, user=self._user, stdout=log, stderr=log)

    def _answers(self):
        if self._server.poll() is not None:
            raise RuntimeError((self.folder / "log").read_text())
        try:
            self.execute("SELECT 1")
        except psycopg2.OperationalError:
            return False
        return True
