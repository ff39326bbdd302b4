"""A folder for one worker's tables, so that several workers can share a data directory."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from loopwatch.state.store import StorageError


@contextmanager
def claimed_state_dir(data_dir: Path, topic_prefix: str) -> Iterator[Path]:
    """Yield the first numbered folder that no running worker holds. The lock ends with the process."""
    for number in count():
        folder = data_dir / "processor" / topic_prefix / str(number)
        try:
            folder.parent.mkdir(parents=True, exist_ok=True)
            # The tables hold source code.
            folder.mkdir(mode=0o700, exist_ok=True)
            lock = (folder / "lock").open("a")
        except OSError as error:
            raise StorageError(f"cannot keep state in {folder}: {error.strerror}; set --data-dir") from error
        with lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                continue
            yield folder
            return
