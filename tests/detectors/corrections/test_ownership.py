"""Random edits by everyone, against a model that keeps an author beside each line. No two lines are alike."""

from itertools import count

from hypothesis import given
from hypothesis import strategies as st

from loopwatch.detectors.corrections.attribution import AUTHORSHIP
from loopwatch.state.transaction import State
from tests.detectors.corrections.events import prompt, read, standing, swap
from tests.driver import Driver, bash, edit

PATH = "notes.txt"
SPLICES = st.lists(
    st.tuples(st.integers(0, 40), st.integers(0, 3), st.integers(0, 3)), min_size=1, max_size=3
)
ACTORS = st.sampled_from(["agent", "agent", "user", "user", "tool", "unknown", "editor", "command"])


class Model:
    def __init__(self):
        self.numbers = count()
        self.lines = self.fresh(10, is_agents=False)
        self.driver = Driver()
        self.driver.send(read(self.text, PATH))

    @property
    def text(self):
        return "".join(f"{line}\n" for line, _ in self.lines)

    def fresh(self, how_many, is_agents):
        return [(f"line {next(self.numbers)} ends", is_agents) for _ in range(how_many)]

    def splice(self, at, removed, added, is_agents=False):
        """Return whether the change is to, or among, an agent's lines."""
        at %= len(self.lines) + 1
        gone = [owned for _, owned in self.lines[at : at + removed]]
        among = 0 < at < len(self.lines) and self.lines[at - 1][1] and self.lines[at][1]
        self.lines[at : at + removed] = self.fresh(added, is_agents)
        return any(gone) if gone else bool(added and among)

    def change(self, actor, splices):
        before = self.text
        touched = [self.splice(*splice, is_agents=actor == "agent") for splice in splices]
        if actor in ("editor", "command"):
            self.driver.send(*[bash("make")] * (actor == "command"), read(self.text, PATH))
        else:
            self.driver.send(edit(actor, before, self.text, PATH))
        return any(touched) and actor in ("user", "editor")

    def assert_same_ownership(self):
        state = State(self.driver.store, self.driver.pipeline.retention, "shop", 0.0)
        authors = state.get(AUTHORSHIP, "shop", PATH).ownership.authors(len(self.lines))
        assert [author is not None for author in authors] == [owned for _, owned in self.lines]


@given(st.lists(st.tuples(ACTORS, SPLICES, st.booleans()), max_size=12))
def test_ownership_follows_the_model(steps):
    model = Model()
    for actor, splices, new_turn in steps:
        model.driver.send(*[prompt()] * new_turn)
        model.change(actor, splices)
        model.assert_same_ownership()


@given(st.lists(st.tuples(ACTORS, SPLICES), max_size=12))
def test_a_turn_has_a_correction_just_when_a_person_touched_agent_lines(steps):
    model, expected = Model(), 0
    for actor, splices in steps:
        model.driver.send(prompt())
        expected += model.change(actor, splices[:1])
        assert len(standing(model.driver)) == expected
    assert model.driver.of_type("overwrite") == []


@given(SPLICES, st.lists(SPLICES, min_size=1, max_size=4))
def test_saves_that_end_at_the_agents_text_leave_no_trace(written, saves):
    model = Model()
    model.change("agent", written)
    agents = list(model.lines)
    for splices in saves:
        model.change("user", splices)
        assert len(standing(model.driver)) <= 1
    before, model.lines = model.text, agents
    model.driver.send(edit("user", before, model.text, PATH))
    assert standing(model.driver) == []
    model.assert_same_ownership()


@given(st.lists(st.tuples(st.sampled_from(["agent", "user", "tool"]), st.integers(0, 40), st.integers(0, 2))))
def test_edits_as_strings_of_an_unseen_file_find_the_same_corrections(steps):
    model, driver, expected = Model(), Driver(), 0
    for actor, at, context in steps:
        at %= len(model.lines)
        shown = slice(max(at - context, 0), at + context + 1)
        old = "\n".join(line for line, _ in model.lines[shown])
        expected += model.splice(at, 1, 1, is_agents=actor == "agent") and actor == "user"
        driver.send(prompt(), swap(actor, old, "\n".join(line for line, _ in model.lines[shown]), PATH))
        assert len(standing(driver)) == expected
