"""Jupyter notebooks, which are compared as the script that their cells make."""

import msgspec


class _Cell(msgspec.Struct):
    cell_type: str = "code"
    source: str | list[str] = ""


class _Notebook(msgspec.Struct):
    cells: list[_Cell]


def is_notebook(path: str) -> bool:
    return path.lower().endswith(".ipynb")


def authored_text(path: str, content: str | None) -> str | None:
    """Return the part of a file that someone wrote: all of it, but for a notebook's outputs and metadata.

    Cells that are not code become comments. A notebook that cannot be read gives None.
    """
    if not content or not is_notebook(path):
        return content
    try:
        cells = msgspec.json.decode(content.removeprefix("\ufeff"), type=_Notebook).cells
    except (msgspec.DecodeError, RecursionError):
        return None
    return "\n".join(_text_of(cell) for cell in cells if cell.source)


def _text_of(cell: _Cell) -> str:
    lines = "".join(cell.source).rstrip().split("\n")
    return "".join(f"{line}\n" if cell.cell_type == "code" else f"# {line}\n" for line in lines)
