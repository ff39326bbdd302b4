import pytest

from loopwatch.events.paths import normalise_path


@pytest.mark.parametrize(
    ("path", "root", "expected"),
    [
        ("./src/a.py", None, "src/a.py"),
        ("src\\a.py", None, "src/a.py"),
        ("src//lib/../a.py", None, "src/a.py"),
        ("/srv/shop/src/a.py", "/srv/shop", "src/a.py"),
        ("/srv/shop/src/a.py", "/srv/shop/", "src/a.py"),
        ("/src/a.py", "/", "src/a.py"),
        ("c:\\shop\\src\\a.py", "C:/shop", "src/a.py"),
        ("/srv/shop2/a.py", "/srv/shop", "/srv/shop2/a.py"),
        ("/srv/shop/../bank/a.py", "/srv/shop", "/srv/bank/a.py"),
        (".github/ci.yml", ".", ".github/ci.yml"),
    ],
)
def test_a_file_has_one_spelling(path, root, expected):
    assert normalise_path(path, root) == expected
