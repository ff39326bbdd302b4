"""HTML and SVG as a tree. Text goes in as text nodes, so nothing from an event can become markup."""

from collections.abc import Iterable
from xml.etree.ElementTree import Element

Child = Element | str | None

_DIFF_CLASSES = {"-": "del.removed", "+": "ins.added", " ": "span.kept"}


def element(spec: str, *children: Child, **attributes: str | float) -> Element:
    """`spec` is a tag with its classes, as in `p.note.wide`. `text_anchor=` gives `text-anchor`."""
    tag, *classes = spec.split(".")
    node = Element(tag, {"class": " ".join(classes)} if classes else {})
    for name, value in attributes.items():
        node.set(name.replace("_", "-"), value if isinstance(value, str) else f"{round(value, 1):g}")
    for child in children:
        if isinstance(child, Element):
            node.append(child)
        elif child and len(node):
            node[-1].tail = (node[-1].tail or "") + child
        elif child:
            node.text = (node.text or "") + child
    return node


def diff(lines: Iterable[tuple[str, str]]) -> Element | None:
    """Each line is its sign and its text."""
    shown = [element(_DIFF_CLASSES[sign], f"{sign} {text}\n") for sign, text in lines]
    return element("pre", *shown) if shown else None
