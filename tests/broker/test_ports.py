from loopwatch.broker import ports


def test_a_port_that_is_offered_again_is_given_once(monkeypatch):
    monkeypatch.setattr(ports, "_offered_port", iter([1, 1, 2]).__next__)

    assert [ports.free_port(), ports.free_port()] == [1, 2]


def test_a_port_that_the_user_chose_is_not_given_to_another_listener(monkeypatch):
    chosen = ports._offered_port()
    ports.require_free_port(chosen, "--port")
    monkeypatch.setattr(ports, "_offered_port", iter([chosen, 3]).__next__)

    assert ports.free_port() == 3
