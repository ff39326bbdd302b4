"""Events of an agent at work on one small program."""

from tests.driver import Driver, bash, edit

COST = "AttributeError: 'Item' object has no attribute 'cost'"


def cart(attempt=0, above=0):
    """Line 14 fails; the method spans lines 6-22 and the class 1-60, each plus `above`."""
    lines = ["class Cart:", "    def __init__(self, items):", "        self.items = items", "", ""]
    lines += [
        "    def total(self):",
        *[f"        a{n} = {n}" for n in range(6)],
        f"        tried = {attempt}",
    ]
    lines += [
        "        value = self._price()",
        *[f"        b{n} = {n}" for n in range(7)],
        "        return value",
    ]
    lines += ["", "    def _price(self):", *[f"        c{n} = {n}" for n in range(36)]]
    lines += [f"D{n} = {n}" for n in range(60)]
    return "".join(f"{line}\n" for line in [*(f"import m{n}" for n in range(above)), *lines])


def patch(attempt, **fields):
    return edit("agent", cart(attempt - 1), cart(attempt), **fields)


def refusal(path="cart.py", error="text to replace was not found"):
    return {"tool": "Edit", "actor": "agent", "file_path": path, "error": error}


def read(content, path="cart.py"):
    return {"tool": "Read", "actor": "agent", "file_path": path, "content_after": content}


def crash(error=COST, line=14, path="cart.py", command="python main.py", exit_code=1, **fields):
    output = f'Traceback (most recent call last):\n  File "{path}", line {line}, in total\n    x\n{error}\n'
    return bash(command, output, exit_code, **fields)


def failing(*names, error=COST, line=14, path="cart.py", command="pytest -q", exit_code=1, **fields):
    reports = "".join(
        f"{'_' * 20} {name} {'_' * 20}\ntests/test_cart.py:5: in {name}\n    total()\n"
        f"{path}:{line}: in total\n    x\nE   {error}\n"
        for name in names or ["test_total"]
    )
    return bash(
        command, f"{'=' * 20} FAILURES {'=' * 20}\n{reports}=== 1 failed in 0.1s ===\n", exit_code, **fields
    )


def passing(command="pytest -q", **fields):
    return bash(command, "3 passed in 0.1s", **fields)


def repairs(count, run=failing, first=1):
    return [event for attempt in range(first, first + count) for event in (patch(attempt), run())]


def advice(*events, driver=None):
    return [
        output for output in (driver or Driver()).send(*events) if output["type"] in ("stuck", "recovered")
    ]


def story(*events, driver=None):
    """Each alert as `kind strategy`, and each recovery as `recovered`."""
    return [
        f"{o['kind']} {o['strategy']}" if "kind" in o else "recovered" for o in advice(*events, driver=driver)
    ]
