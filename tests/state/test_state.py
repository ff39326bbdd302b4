import pytest
from msgspec import Struct

from loopwatch.state.retention import Lifetime, RetentionSettings
from loopwatch.state.store import MemoryStore, StorageError
from loopwatch.state.table import Table
from loopwatch.state.transaction import MAX_VALUE_BYTES, State


class Note(Struct):
    text: str = ""


class Notes(Struct):
    texts: list[str] = []


NOTES = Table("notes", Note)
LASTING = Table("lasting", Note, Lifetime.PROJECT)
NOTES_V2 = Table("notes", Notes, migrations=[lambda old: {"texts": [old["text"]]}])


@pytest.fixture
def store():
    return MemoryStore()


def at(store, now_s, project="shop"):
    return State(store, RetentionSettings(session_ttl_s=100, project_ttl_s=1000), project, now_s)


def write(store, now_s, table, value):
    state = at(store, now_s)
    state.put(table, "key", value=value)
    state.commit()


def test_nothing_is_stored_before_the_commit(store):
    state = at(store, 0)
    state.edit(NOTES, "key").text = "draft"
    assert store.values == {}
    state.commit()
    assert at(store, 0).get(NOTES, "key") == Note("draft")


def test_projects_share_nothing(store):
    write(store, 0, NOTES, Note("mine"))
    assert at(store, 0, project="other").get(NOTES, "key") is None


@pytest.mark.parametrize(("table", "ttl_s"), [(NOTES, 100), (LASTING, 1000)])
def test_a_value_expires_when_idle_for_its_lifetime(store, table, ttl_s):
    write(store, 0, table, Note("a"))
    write(store, ttl_s / 2, table, Note("a"))
    assert at(store, 1.5 * ttl_s).get(table, "key") == Note("a")
    assert at(store, 1.52 * ttl_s).get(table, "key") is None


def test_an_unchanged_value_is_not_written_again_at_once(store):
    write(store, 0, NOTES, Note("a"))
    before = dict(store.values)
    write(store, 0.5, NOTES, Note("a"))
    assert store.values == before


def test_an_older_format_is_migrated(store):
    write(store, 0, NOTES, Note("old"))
    assert at(store, 0).get(NOTES_V2, "key") == Notes(["old"])


def test_a_newer_format_is_refused_by_name(store):
    write(store, 0, NOTES_V2, Notes(["new"]))
    with pytest.raises(StorageError, match="notes holds format 2"):
        at(store, 0).get(NOTES, "key")


def test_a_value_too_large_for_the_changelog_stores_nothing_of_its_event(store):
    state = at(store, 0)
    state.put(NOTES, "small", value=Note("a"))
    state.put(NOTES, "large", value=Note("x" * MAX_VALUE_BYTES))
    with pytest.raises(ValueError, match="table notes"):
        state.commit()
    assert store.values == {}
