"""Rewrites jars.txt. After changing a version, run `python -m loopwatch.broker.pin`."""

import tempfile
from pathlib import Path

from jgo.maven import MavenContext

from loopwatch.broker.jars import KAFKA_VERSION, PINS_FILE, sha256_of

_ROOTS = (
    f"org.apache.kafka:kafka_2.13:{KAFKA_VERSION}",
    f"org.apache.kafka:kafka-tools:{KAFKA_VERSION}",
    # Kafka leaves the choice of a logging backend to whoever runs it. Keep in step with its log4j-core.
    "org.apache.logging.log4j:log4j-slf4j-impl:2.25.5",
)
# Kafka Connect and its web server, which only the Connect tools load.
_UNUSED = ("org.apache.kafka", "connect-runtime")


def main() -> None:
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
    main()
