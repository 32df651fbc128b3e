import hashlib
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from local_models.catalog import Blob
from local_models.download import SetupError, fetch

DATA = bytes(range(256)) * 50_000
BLOB = Blob("weights", len(DATA), hashlib.sha256(DATA).hexdigest())


@pytest.fixture
def serve():
    """Starts a server that sends at most `per_request` bytes and then hangs up."""
    servers = []

    def start(per_request=BLOB.size, ranges=True, data=DATA, status=200):
        starts = []

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                wanted = self.headers.get("Range") if ranges else None
                starts.append(int(wanted[len("bytes=") : -1]) if wanted else 0)
                rest = data[starts[-1] :]
                self.send_response(206 if wanted else status)
                self.send_header("Content-Length", str(len(rest)))
                self.end_headers()
                self.wfile.write(rest[:per_request])

            def log_message(self, *args):
                pass

        servers.append(HTTPServer(("127.0.0.1", 0), Handler))
        threading.Thread(target=servers[-1].serve_forever, daemon=True).start()
        return f"http://127.0.0.1:{servers[-1].server_port}/weights", starts

    yield start
    for server in servers:
        server.shutdown()


def test_a_broken_download_resumes_and_shows_progress(serve, tmp_path, capsys):
    url, starts = serve(per_request=5_000_000)
    assert fetch(url, tmp_path / "w", BLOB, pause=0).read_bytes() == DATA
    assert starts == [0, 5_000_000, 10_000_000]
    assert "100% of 0.01 GB" in capsys.readouterr().err


@pytest.mark.parametrize(("ranges", "start"), [(True, 1000), (False, 0)])
def test_an_earlier_runs_part_is_used_if_the_server_allows(serve, tmp_path, ranges, start):
    (tmp_path / "w.part").write_bytes(DATA[:1000])
    url, starts = serve(ranges=ranges)
    assert fetch(url, tmp_path / "w", BLOB).read_bytes() == DATA
    assert starts == [start]


def test_a_wrong_file_is_not_kept(serve, tmp_path):
    with pytest.raises(SetupError, match="checksum"):
        fetch(serve(data=DATA[::-1])[0], tmp_path / "w", BLOB)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("server", "message", "tries"),
    [({"per_request": 0}, "run this again", 5), ({"per_request": 0, "status": 403}, "403", 1)],
)
def test_it_gives_up(serve, tmp_path, server, message, tries):
    url, starts = serve(**server)
    with pytest.raises(SetupError, match=message):
        fetch(url, tmp_path / "w", BLOB, pause=0)
    assert len(starts) == tries
