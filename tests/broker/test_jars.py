import hashlib
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from loopwatch import LoopwatchError
from loopwatch.broker.jars import KAFKA_VERSION, Jar, fetch_jars, pinned_jars

CONTENT = b"a jar"
JAR = Jar("org.example:thing:1.0", hashlib.sha256(CONTENT).hexdigest())


@pytest.fixture
def served(tmp_path):
    path = tmp_path / "mirror/org/example/thing/1.0/thing-1.0.jar"
    path.parent.mkdir(parents=True)
    path.write_bytes(CONTENT)
    return path


@pytest.fixture
def mirror(served, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    files = partial(SimpleHTTPRequestHandler, directory=tmp_path / "mirror")
    with ThreadingHTTPServer(("127.0.0.1", 0), files) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_a_jar_is_fetched_once_and_again_when_damaged(mirror, served):
    [path] = fetch_jars([JAR], mirror)
    path.write_bytes(b"cut")
    fetch_jars([JAR], mirror)
    served.unlink()

    assert fetch_jars([JAR], mirror)[0].read_bytes() == CONTENT


def test_another_checksum_is_refused_and_not_kept(mirror, served):
    served.write_bytes(b"another jar")

    with pytest.raises(LoopwatchError, match="checksum is not the pinned one"):
        fetch_jars([JAR], mirror)
    assert list(JAR.path.parent.iterdir()) == []


def test_a_jar_that_the_mirror_lacks_is_named(mirror, served):
    served.unlink()

    with pytest.raises(LoopwatchError, match=r"Cannot fetch org.example:thing:1.0.*--maven-repository"):
        fetch_jars([JAR], mirror)


def test_the_pins_are_of_the_stated_kafka():
    roots = {f"org.apache.kafka:{name}:{KAFKA_VERSION}" for name in ("kafka_2.13", "kafka-tools")}

    assert roots <= {jar.coordinates for jar in pinned_jars()}
