"""Kafka's jars: pinned with their checksums in jars.txt, and fetched once into the user's cache.

A jar gets its final name only after its checksum has matched, by an atomic rename. So an interrupted
fetch goes on where it stopped, and two at once cannot spoil each other.

After changing a version, rewrite the pins with `python -m loopwatch.broker.jars`.
"""

import hashlib
import tempfile
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path
from typing import NamedTuple

from loopwatch.errors import LoopwatchError
from loopwatch.locations import default_cache_dir

KAFKA_VERSION = "4.4.0"
PINS_FILE = Path(__file__).with_name("jars.txt")

_PARALLEL_DOWNLOADS = 6
_ATTEMPTS = 3
_ROOTS = (
    f"org.apache.kafka:kafka_2.13:{KAFKA_VERSION}",
    f"org.apache.kafka:kafka-tools:{KAFKA_VERSION}",
    # Kafka leaves the choice of a logging backend to whoever runs it. Keep in step with its log4j-core.
    "org.apache.logging.log4j:log4j-slf4j-impl:2.25.5",
)
# Kafka Connect and its web server, which only the Connect tools load.
_UNUSED = ("org.apache.kafka", "connect-runtime")


class Jar(NamedTuple):
    coordinates: str
    sha256: str

    @property
    def path(self) -> Path:
        _, artifact, version = self.coordinates.split(":")
        return Path(default_cache_dir(), f"kafka-{KAFKA_VERSION}", f"{artifact}-{version}.jar")


def pinned_jars() -> list[Jar]:
    return [Jar(*line.split()) for line in PINS_FILE.read_text().splitlines()]


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def fetch_jars(jars: list[Jar], repository: str | None = None) -> list[Path]:
    """Return their paths, after fetching those that are absent or damaged."""
    missing = [jar for jar in jars if not jar.path.is_file() or sha256_of(jar.path) != jar.sha256]
    if missing:
        _fetch_with_progress(missing, repository)
    return [jar.path for jar in jars]


def _fetch_with_progress(jars: list[Jar], repository: str | None) -> None:
    from rich.console import Console
    from rich.progress import track

    console = Console(stderr=True)
    folder = jars[0].path.parent
    console.print(f"Fetching Apache Kafka {KAFKA_VERSION} into {folder}", markup=False, soft_wrap=True)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix="fetching-", dir=folder) as scratch:
            pool = ThreadPoolExecutor(_PARALLEL_DOWNLOADS)
            try:
                downloads = [pool.submit(_fetch, jar, repository, Path(scratch)) for jar in jars]
                for done in track(as_completed(downloads), f"{len(jars)} jars", len(jars), console=console):
                    done.result()
            finally:
                pool.shutdown(cancel_futures=True)
    except OSError as error:
        raise LoopwatchError(f"Cannot write to {folder}: {error.strerror}. Set XDG_CACHE_HOME.") from error


def _fetch(jar: Jar, repository: str | None, scratch: Path) -> None:
    from jgo.maven import MavenContext

    remotes = {"mirror": repository.rstrip("/")} if repository else None
    for _ in range(_ATTEMPTS):
        # jgo would take a half-written file for a finished one, so each attempt has its own folder.
        maven = MavenContext(repo_cache=Path(tempfile.mkdtemp(dir=scratch)), remote_repos=remotes, timeout=30)
        try:
            download = maven.create_dependency(jar.coordinates).artifact.resolve()
        except RuntimeError:
            cause = "the repository does not have it"
        except OSError as error:
            cause = error.strerror or f"the download failed ({type(error).__name__})"
        else:
            if sha256_of(download) == jar.sha256:
                download.replace(jar.path)
                return
            cause = "its checksum is not the pinned one"
    raise LoopwatchError(
        f"Cannot fetch {jar.coordinates}: {cause}. Check the network, or give a --maven-repository."
    )


def _pin() -> None:
    from jgo.maven import MavenContext

    with tempfile.TemporaryDirectory() as scratch:
        maven = MavenContext(repo_cache=Path(scratch), timeout=60)
        roots = [maven.create_dependency(root) for root in _ROOTS]
        for root in roots:
            # Else the versions that one root manages, such as log4j's old kafka-clients, would bind all.
            root.raw = True
            root.exclusions = (maven.project(*_UNUSED),)
        direct, transitive = maven.resolver.resolve(roots)
        lines = sorted(
            f"{jar.groupId}:{jar.artifactId}:{jar.version} {sha256_of(jar.artifact.resolve())}\n"
            for jar in direct + transitive
        )
    PINS_FILE.write_text("".join(lines))


if __name__ == "__main__":
    _pin()
