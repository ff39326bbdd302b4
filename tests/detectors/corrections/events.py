"""Events round one small file."""

from loopwatch.state.transaction import State
from tests.driver import edit

CART = """\
def total(items, limit):
    acc = 0
    for item in items:
        if item.count >= 0:
            acc += item.price
        acc = min(acc, limit)
    return acc
"""
FIXED = CART.replace(">= 0", "> 0")
OWN = "def rate(amount):\n    fee = 3\n    return amount * 2 + fee\n"
DAY_S = 24 * 3600


def write(content=CART, path="cart.py", **fields):
    return edit("agent", None, content, path, **fields) | {"tool": "Write"}


def read(content, path="cart.py", **fields):
    return {"tool": "Read", "file_path": path, "content_after": content} | fields


def prompt(text="go on", **fields):
    return {"tool": "Prompt", "text": text} | fields


def swap(actor, old, new, path="cart.py", **fields):
    return {"tool": "Edit", "actor": actor, "file_path": path, "old_string": old, "new_string": new} | fields


def standing(driver):
    """The corrections that a consumer ends up with."""
    latest = {output["divergence_id"]: output for output in driver.of_type("correction")}
    return [output for output in latest.values() if not output["retracted"]]


def state_of(driver):
    return State(driver.store, driver.pipeline.retention, "shop", driver.arrival_s)
