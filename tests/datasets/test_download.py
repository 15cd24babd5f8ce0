import hashlib
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest

from greencast.datasets import download
from greencast.errors import InputError
from greencast.workspace.run import Run

CONTENT = b"time,temperature\n" * 500


class DownloadHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.request_count += 1
        if self.path == "/timeout":
            return threading.Event().wait(1)
        flaky_body = CONTENT if self.server.request_count > 1 else b""
        bodies = {"/valid": CONTENT, "/flaky": flaky_body, "/truncated": CONTENT[:100], "/corrupt": CONTENT.upper()}
        body = bodies.get(self.path, b"")
        self.send_response(200 if body else 404)
        self.send_header("Content-Length", str(len(CONTENT) if body else 0))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def serve_source(monkeypatch):
    server = ThreadingHTTPServer(("127.0.0.1", 0), DownloadHandler)
    server.request_count = 0
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    monkeypatch.delenv("GREENCAST_DATA", raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(download, "TIMEOUT_SECONDS", 0.3)
    monkeypatch.setattr("pooch.core.time", SimpleNamespace(sleep=lambda seconds: None))

    def register_source(path):
        source = {
            "sha256": hashlib.sha256(CONTENT).hexdigest(),
            "url": f"http://127.0.0.1:{server.server_port}{path}",
        }
        monkeypatch.setattr(download, "SOURCES", {"a.csv": source})
        return server

    yield register_source
    server.shutdown()
    server.server_close()


def test_fetch_downloads_once(serve_source, tmp_path):
    server = serve_source("/valid")
    assert [download.fetch_dataset("a.csv", tmp_path / "raw").read_bytes() for _ in range(2)] == [CONTENT] * 2
    assert server.request_count == 1


@pytest.mark.parametrize("path", ["/truncated", "/corrupt", "/missing", "/timeout"])
def test_failed_download_leaves_no_file(serve_source, tmp_path, path):
    serve_source(path)
    with pytest.raises(InputError, match=r"a\.csv"):
        download.fetch_dataset("a.csv", tmp_path)
    assert not list(tmp_path.iterdir())


def test_fetch_retries_failed_download(serve_source, tmp_path):
    serve_source("/flaky")
    assert download.fetch_dataset("a.csv", tmp_path).read_bytes() == CONTENT


@pytest.fixture
def refusing_port():
    """A port that is bound but not listening, so connections to it are refused."""
    with socket.socket() as bound_socket:
        bound_socket.bind(("127.0.0.1", 0))
        yield bound_socket.getsockname()[1]


@pytest.mark.parametrize("template", ["http://127.0.0.1:{port}", "http://"])
def test_proxy_error_is_not_reported_as_checksum_mismatch(serve_source, refusing_port, tmp_path, monkeypatch, template):
    serve_source("/valid")
    proxy = template.format(port=refusing_port)
    for name, value in {"no_proxy": "", "NO_PROXY": "", "http_proxy": proxy}.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(download.DataUnavailableError, match="Proxy"):
        download.fetch_dataset("a.csv", tmp_path)


def test_lookup_order_is_raw_directory_then_environment_then_url(serve_source, tmp_path, monkeypatch):
    server = serve_source("/valid")
    monkeypatch.setenv("GREENCAST_DATA", str(tmp_path / "environment"))
    for directory in ["environment", "raw"]:
        (tmp_path / directory).mkdir()
        (tmp_path / directory / "a.csv").write_bytes(CONTENT)
        assert download.fetch_dataset("a.csv", tmp_path / "raw").parent.name == directory
    assert server.request_count == 0


def test_fetch_rejects_modified_file_without_overwriting(serve_source, tmp_path):
    serve_source("/valid")
    (tmp_path / "a.csv").write_text("edited")
    with pytest.raises(InputError, match="checksum"):
        download.fetch_dataset("a.csv", tmp_path)
    assert (tmp_path / "a.csv").read_text() == "edited"


def test_run_uses_synthetic_data_only_if_download_is_unavailable(serve_source, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("GREENCAST_SOURCE", raising=False)
    serve_source("/missing")
    assert Run.from_options("quick").directory.name == "simulated-quick"
    with pytest.raises(InputError, match=r"Save .* as .*raw.a\.csv"):
        Run.from_options("quick", "real")
    serve_source("/corrupt")
    with pytest.raises(InputError, match="checksum"):
        Run.from_options("quick")
    serve_source("/valid")
    assert Run.from_options("quick").directory.name == "real-quick"
