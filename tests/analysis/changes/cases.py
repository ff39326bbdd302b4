"""Small changes in every language, written as the body of a function before and after."""

from textwrap import indent

FRAMES = {
    "py": "import os\n\n\ndef total(items, limit):\n{}\n",
    "js": "import fs from 'fs';\n\nfunction total(items, limit) {{\n{}\n}}\n",
    "ts": "import fs from 'fs';\n\nexport function total(items: Item[], limit: number): number {{\n{}\n}}\n",
    "tsx": "import fs from 'fs';\n\nconst total = (items: Item[], limit: number) => {{\n{}\n}};\n",
    "go": 'package cart\n\nimport "os"\n\nfunc total(items []Item, limit int) (int, error) {{\n{}\n}}\n',
    "rs": "use std::fs;\n\nfn total(items: &[Item], limit: i32) -> i32 {{\n{}\n}}\n",
    "java": "import a.List;\n\nclass Cart {{\n  int total(List<Item> items, int limit) {{\n{}\n  }}\n}}\n",
    "c": "#include <stdio.h>\n\nint total(struct item *items, int limit) {{\n{}\n}}\n",
    "cpp": "#include <vector>\n\nint total(const std::vector<Item>& items, int limit) {{\n{}\n}}\n",
    "rb": "def total(items, limit)\n{}\nend\n",
    "cs": "using System;\n\nclass Cart\n{{\n  int Total(List<Item> items, int limit)\n  {{\n{}\n  }}\n}}\n",
    "php": "<?php\n\nuse Shop\\Item;\n\nfunction total(array $items, int $limit): int\n{{\n{}\n}}\n",
    "kt": "fun total(items: List<Item>, limit: Int): Int {{\n{}\n}}\n",
}


def files(kind, before, after):
    """Return a path and both whole files. A `kind` with a dot is a path, and the texts are whole."""
    if kind not in FRAMES:
        return kind, before + "\n", after + "\n"
    return f"cart.{kind}", *(FRAMES[kind].format(indent(body, "    ")) for body in (before, after))
