"""A real nginx on loopback, as a reverse proxy in front of a test's app."""

import os
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager
from urllib.parse import urlsplit

import pytest

from tests.support.browser import find_free_port

# It adds no forwarding header and leaves Host as the app's own; a WebSocket needs the rest.
BARE_PROXY = """
server {
    listen 443;
    location / {
        proxy_pass http://127.0.0.1:8501;
        proxy_http_version 1.1;
        proxy_set_header Upgrade $http_upgrade;
        proxy_set_header Connection upgrade;
    }
}
"""


@contextmanager
def run_nginx(site, app, directory):
    """Serve `site`, with only its two ports replaced, and yield the port that nginx listens on."""
    nginx = shutil.which("nginx", path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")
    if not nginx or not shutil.which("openssl"):
        pytest.skip("the reverse proxy needs nginx and openssl")
    request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -keyout bcs.key -out bcs.crt"
    subprocess.run(["openssl", *request.split()], cwd=directory, check=True, capture_output=True)
    (directory / "bcs.htpasswd").write_text("student:{PLAIN}test\n")
    port = find_free_port()
    site = site.replace(":8501", f":{urlsplit(app.url).port}")
    site = site.replace("listen 443", f"listen 127.0.0.1:{port}")
    buffers = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    paths = "".join(f"{name}_temp_path {name};" for name in buffers)
    (directory / "nginx.conf").write_text(
        "daemon off; master_process off; pid nginx.pid; error_log error.log warn; events {}\n"
        f"http {{ access_log off; {paths}\n{site}}}"
    )
    process = subprocess.Popen([nginx, "-p", directory, "-c", "nginx.conf", "-e", "error.log"])
    try:
        for _ in range(600):
            assert process.poll() is None, (directory / "error.log").read_text()
            with socket.socket() as client:
                if not client.connect_ex(("127.0.0.1", port)):
                    break
            time.sleep(0.05)
        yield port
    finally:
        process.kill()
        process.wait()
