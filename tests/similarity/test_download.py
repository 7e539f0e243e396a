import hashlib
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from isogloss.errors import IsoglossError
from isogloss.similarity import download

CONTENT = b"word lists\r\n\x92"


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        self.server.requests += 1
        if self.server.status:
            self.send_response(self.server.status)
            self.end_headers()
            self.wfile.write(self.server.content)


@pytest.fixture
def server(monkeypatch, cache):
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.status, server.content = 0, 200, CONTENT
        monkeypatch.setattr(download, "URL", f"http://127.0.0.1:{server.server_port}/lists.txt")
        monkeypatch.setattr(download, "SHA256", hashlib.sha256(CONTENT).hexdigest())
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def test_the_lists_are_fetched_once_and_again_if_damaged(server, cache):
    path = download.fetch_lists()
    assert path.parent == cache.parent / "asjp" and download.fetch_lists() == path and server.requests == 1
    path.write_bytes(CONTENT[:4])
    assert download.fetch_lists().read_bytes() == CONTENT and server.requests == 2


@pytest.mark.parametrize(("status", "reason"), [(200, "checksum"), (404, "download failed"), (None, "download failed")])
def test_a_failure_names_the_option_and_keeps_nothing(server, cache, status, reason):
    server.status, server.content = status, b"<html>Log in to the Wi-Fi</html>"
    with pytest.raises(IsoglossError, match=f"{reason}.*--asjp"):
        download.fetch_lists()
    assert not list(cache.parent.glob("asjp/*"))


def test_a_cache_that_cannot_be_written(server, cache):
    cache.parent.write_text("a file")
    with pytest.raises(IsoglossError, match=r"cannot be written.*--asjp"):
        download.fetch_lists()
