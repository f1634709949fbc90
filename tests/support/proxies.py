"""nginx and PgBouncer, each a process of the tests' own."""

import contextlib
import os
import shutil
import socket
import subprocess
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from tests.support.waiting import eventually, free_port

NGINX_EXAMPLE = Path(__file__).parents[2] / "deploy/nginx/neuralcb.conf"


def program(name):
    if found := shutil.which(name, path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin"):
        return found
    return (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")


class Listener:
    def __init__(self, folder):
        self.folder, self.port = folder, free_port()

    def __enter__(self):
        with (self.folder / "log").open("ab") as log:
            self.process = subprocess.Popen(self.command, cwd=self.folder, stdout=log, stderr=log)
        eventually(lambda: self.process.poll() is not None or self._listens())
        assert self.process.poll() is None, (self.folder / "log").read_text()
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()

    @contextlib.contextmanager
    def stopped(self):
        self.__exit__()
        try:
            yield
        finally:
            self.__enter__()

    def _listens(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0


class Nginx(Listener):
    """With the example that operators are given."""

    def __init__(self, folder, service_port):
        super().__init__(folder)
        self.certificate, self.url = folder / "certificate.pem", f"https://127.0.0.1:{self.port}/neuralcb"
        request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out certificate.pem"
        names = "-subj /CN=test -addext subjectAltName=IP:127.0.0.1"
        subprocess.run([program("openssl"), *request.split(), *names.split()], cwd=folder, check=True)
        site = NGINX_EXAMPLE.read_text().replace(":8000", f":{service_port}").replace("/etc/neuralcb", str(folder))
        site = site.replace("listen 443", f"listen 127.0.0.1:{self.port}")
        spools = "".join(f"{kind}_temp_path spool;" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
        (folder / "nginx.conf").write_text(
            f"daemon off; master_process off; pid pid; events {{}} http {{ access_log off; {spools}\n{site}}}"
        )
        self.command = [program("nginx"), "-e", "stderr", "-p", folder, "-c", "nginx.conf"]


class PgBouncer(Listener):
    """In transaction pooling."""

    def __init__(self, folder, database_url, connections):
        super().__init__(folder)
        database = urlsplit(database_url)
        self.url = f"postgresql://test@127.0.0.1:{self.port}/pooled"
        (folder / "pgbouncer.ini").write_text(
            f"[databases]\npooled = host=127.0.0.1 port={database.port} user=test dbname={database.path[1:]}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {self.port}\nunix_socket_dir =\nauth_type = any\n"
            f"pool_mode = transaction\ndefault_pool_size = {connections}\n"
        )
        as_user = ["--user=nobody"] if os.geteuid() == 0 else []  # it refuses to run as root
        self.command = [program("pgbouncer"), *as_user, "pgbouncer.ini"]
