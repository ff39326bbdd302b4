import pytest

from loopwatch.analysis.changes import analyse_change
from tests.analysis.changes.cases import files

RENAMES = [
    ("py", "total = 0\nreturn total", "subtotal = 0\nreturn subtotal"),
    ("js", "const d = 1;\nreturn { d };", "const days = 1;\nreturn { d: days };"),
    (
        "py",
        "acc = 0\nprint(f'{acc}')\nreturn f(acc=acc)",
        "tally = 0\nprint(f'{tally}')\nreturn f(acc=tally)",
    ),
    (
        "py",
        "for x in items:\n    use(x)\nfor x in rest:\n    use(x)",
        "for it in items:\n    use(it)\nfor x in rest:\n    use(x)",
    ),
    ("py", "a, b = items\nreturn a - b", "first, second = items\nreturn first - second"),
    ("a.py", "def f(n):\n    return n\n\nprint(f(1))", "def same(n):\n    return n\n\nprint(same(1))"),
    (
        "a.py",
        "def f(n):\n    return n\n\ndef g(n):\n    return n",
        "def f(k):\n    return k\n\ndef g(n):\n    return n",
    ),
    (
        "a.py",
        "class A:\n    def f(self):\n        self.n = 1\n        return self.n",
        "class A:\n    def f(self):\n        self.size = 1\n        return self.size",
    ),
    ("js", "const r = get();\nreturn `${r}` + r.id;", "const reply = get();\nreturn `${reply}` + reply.id;"),
    ("js", "return items.map(x => x.id);", "return items.map(item => item.id);"),
    ("ts", "let acc = 0; // acc so far\nreturn acc;", "let sum = 0; // sum so far\nreturn sum;"),
    ("tsx", "const t = name();\nreturn <b>{t}</b>;", "const title = name();\nreturn <b>{title}</b>;"),
    ("go", "n := len(items)\nreturn n, nil", "count := len(items)\nreturn count, nil"),
    ("go", "e := run()\nreturn 0, e", "err := run()\nreturn 0, err"),
    ("rs", 'let mut n = 0;\nprintln!("{}", n);\nn', 'let mut sum = 0;\nprintln!("{}", sum);\nsum'),
    ("java", "int n = items.size();\nreturn n;", "int count = items.size();\nreturn count;"),
    ("c", "char *p = name();\nreturn *p;", "char *text = name();\nreturn *text;"),
    ("cpp", "for (auto& i : items) use(i);", "for (auto& item : items) use(item);"),
    ("rb", "n = items.size\nn + 1", "count = items.size\ncount + 1"),
]
ERROR_HANDLING = [
    ("rs", "let a = g().unwrap();", "let Some(a) = g() else { return 0; };"),
    ("c", "fclose(f);", 'if (fclose(f) != 0) {\n  perror("x");\n}'),
    (
        "py",
        "text = read()\nreturn text",
        "try:\n    text = read()\nexcept OSError:\n    return {}\nreturn text",
    ),
    ("py", "try:\n    run()\nexcept Exception:\n    pass", "try:\n    run()\nexcept OSError:\n    pass"),
    (
        "py",
        "try:\n    run()\nexcept OSError:\n    pass",
        "try:\n    run()\nexcept OSError:\n    log.exception('x')",
    ),
    ("py", "return sum(items)", "if not items:\n    return 0\nreturn sum(items)"),
    ("py", "return 1 / limit", "if limit <= 0:\n    raise ValueError('limit')\nreturn 1 / limit"),
    ("py", "return 1 / limit", "assert limit > 0\nreturn 1 / limit"),
    ("py", "r = get()\nreturn r.json()", "r = get()\nr.raise_for_status()\nreturn r.json()"),
    ("py", "items.close()", "if items is not None:\n    items.close()"),
    ("py", "if items.ok:\n    go()", "if items and items.ok:\n    go()"),
    ("js", "await save(items);", "try {\n  await save(items);\n} catch (e) {\n  console.error(e);\n}"),
    ("js", "save(items).then(done);", "save(items).then(done).catch(report);"),
    ("js", "return items.length;", "if (!items) return 0;\nreturn items.length;"),
    ("ts", "return items[0].price;", "return items[0]?.price ?? 0;"),
    (
        "tsx",
        "return <b>{items[0]}</b>;",
        "if (!items.length) {\n  return null;\n}\nreturn <b>{items[0]}</b>;",
    ),
    (
        "go",
        "n, _ := read()\nreturn n, nil",
        "n, err := read()\nif err != nil {\n\treturn 0, err\n}\nreturn n, nil",
    ),
    ("go", "save(items)", "if err := save(items); err != nil {\n\treturn 0, err\n}"),
    ("go", "if err != nil {\n\treturn 0, err\n}", 'if err != nil {\n\treturn 0, fmt.Errorf("x: %w", err)\n}'),
    ("rs", "let n = read().unwrap();\nn", "let n = read()?;\nn"),
    (
        "rs",
        "let n = read().unwrap();\nn",
        "let n = match read() {\n    Ok(n) => n,\n    Err(_) => return 0,\n};\nn",
    ),
    ("java", "save(items);", "try {\n  save(items);\n} catch (IOException e) {\n  log.warn(e);\n}"),
    ("java", "return 1;", "if (items == null) {\n  throw new IllegalArgumentException();\n}\nreturn 1;"),
    ("c", "char *p = malloc(9);\nuse(p);", "char *p = malloc(9);\nif (!p) return -1;\nuse(p);"),
    ("cpp", "save(items);", "try {\n  save(items);\n} catch (const std::exception& e) {\n  return -1;\n}"),
    ("kt", "save(items)", "try {\n  save(items)\n} catch (e: IOException) {\n  return 0\n}"),
]
BUG_FIXES = [
    ("py", "a = 1\nuse(a)\nreturn a", "b = 1\nuse(b)\nreturn a"),
    ("py", "x = fetch(a)\ny = fetch(b)", "x = load(a)\ny = load(b)"),
    ("go", "if a {\n\tx := 2\n}", "if a {\n\tx = 2\n}"),
    ("py", "if a:\n    x()\nelse:\n    y()", "if a:\n    y()\nelse:\n    x()"),
    ("py", "return min(items, limit)", "return max(items, limit)"),
    ("py", "return cut(items, limit)", "return cut(limit, items)"),
    ("py", "a = 1\nb = 2\nreturn a", "a = 1\nb = 2\nreturn b"),
    ("py", "a = 1\nb = f(a)\nreturn a", "a = 1\na = f(a)\nreturn a"),
    ("py", "for i in items:\n    a(i)\n    b()", "for i in items:\n    a(i)\nb()"),
    ("py", "return (limit + 1) * 2", "return limit + 1 * 2"),
    ("py", "return items[1]", "return items[0]"),
    ("py", "return True", "return False"),
    ("py", "return open(items)", "return open(items, encoding='utf-8')"),
    ("py", "close()\nflush()", "flush()\nclose()"),
    ("py", "f = open(items)\nf.write(limit)", "f = open(items)\nf.write(limit)\nf.close()"),
    ("py", "if a and b:\n    go()", "if a or b:\n    go()"),
    ("py", "if limit:\n    go()", "if not limit:\n    go()"),
    ("py", "compute(items)", "return compute(items)"),
    ("py", "for i in range(len(items)):\n    go(i)", "for i in range(len(items) - 1):\n    go(i)"),
    ("py", "if limit >= 0\n    go()", "if limit > 0\n    go()"),
    ("py", "if limit > 0\n    go()", "if limit > 0:\n    go()"),
    ("a.py", "from a import b\nb()", "from c import b\nb()"),
    ("a.py", "import os\nsys.exit()", "import os\nimport sys\nsys.exit()"),
    ("js", "if (limit == 0) go();", "if (limit === 0) go();"),
    ("js", "const r = get();", "const r = await get();"),
    ("js", "if (a) {\n  b();\n  c();\n}", "if (a) {\n  b();\n}\nc();"),
    ("ts", "return Math.floor(limit);", "return Math.ceil(limit);"),
    ("tsx", "return <a onClick={go()} />;", "return <a onClick={go} />;"),
    ("go", "for i := 0; i <= limit; i++ {\n\tuse(i)\n}", "for i := 0; i < limit; i++ {\n\tuse(i)\n}"),
    ("go", "mu.Lock()\nrun()", "mu.Lock()\ndefer mu.Unlock()\nrun()"),
    ("rs", "limit + 1", "limit - 1"),
    ("java", 'if (name == "a") go();', 'if (name.equals("a")) go();'),
    ("c", "for (int i = 1; i < limit; i++) use(i);", "for (int i = 0; i < limit; i++) use(i);"),
    ("cpp", "delete items;", "delete[] items;"),
    ("rb", "go if limit >= 0", "go if limit > 0"),
]
STYLE = [
    ("js", "return x => x;", "return (x) => x;"),
    ("py", "x = 1000000", "x = 1_000_000"),
    ("js", "x = {'a': 1};", "x = {a: 1};"),
    ("py", "return 'a'", 'return "a"'),
    ("py", "return 1", '"""Add them up."""\nreturn 1'),
    ("py", "# add one\nreturn limit + 1", "return limit + 1"),
    ("py", "return (limit)", "return limit"),
    ("a.py", "import sys\nimport os", "import os\nimport sys"),
    ("a.py", "from a import c, b", "from a import b, c"),
    ("a.py", "import os, sys", "import os\nimport sys"),
    ("js", 'go("a")', "go('a');"),
    ("js", "if (a) go();", "if (a) {\n  go();\n}"),
    ("a.ts", "import b from 'b';\nimport a from 'a';", "import a from 'a';\nimport b from 'b';"),
    ("tsx", "return <a b='c' />;", 'return <a b="c" />;'),
    ("go", "// old words\nrun()", "// new words\nrun()"),
    ("a.go", 'package a\nimport (\n\t"os"\n\t"fmt"\n)', 'package a\nimport (\n\t"fmt"\n\t"os"\n)'),
    ("rs", "limit", "// in cents\nlimit"),
    ("java", "return 1;", "/* one */\nreturn 1;"),
    ("a.c", "#include <b.h>\n#include <a.h>", "#include <a.h>\n#include <b.h>"),
    ("cpp", "return 1; // a", "return 1;"),
    ("a.yml", "a: 1", "# why\na: 1"),
]
REFACTORS = [
    ("py", "f = open(p)\nd = f.read()\nf.close()", "with open(p) as f:\n    d = f.read()"),
    ("js", "return get().then(r => r.id);", "const r = await get();\nreturn r.id;"),
    ("ts", "items.forEach(i => { use(i); });", "for (const i of items) {\n  use(i);\n}"),
    ("py", "out = []\nfor i in items:\n    out.append(i.id)\nreturn out", "return [i.id for i in items]"),
    ("py", "acc = 0\nfor i in items:\n    acc += i.price\nreturn acc", "return sum(i.price for i in items)"),
    ("py", "result = f(items)\nreturn result", "return f(items)"),
    ("py", "return f(items) * limit", "base = f(items)\nreturn base * limit"),
    ("py", "if limit:\n    return 1\nelse:\n    return 2", "if limit:\n    return 1\nreturn 2"),
    ("py", "if limit:\n    x = a\nelse:\n    x = b", "x = a if limit else b"),
    ("py", "if limit > 1:\n    return True\nreturn False", "return limit > 1"),
    ("py", "if items:\n    a()\n    b()", "if not items:\n    return\na()\nb()"),
    ("py", "if a:\n    if b:\n        go()", "if a and b:\n    go()"),
    ("py", "limit = limit + 1", "limit += 1"),
    ("py", "return 'Hi ' + name", "return f'Hi {name}'"),
    ("py", "for i in range(len(items)):\n    use(items[i])", "for item in items:\n    use(item)"),
    (
        "a.py",
        "def f(x):\n    y = x.strip()\n    save(y)",
        "def clean(x):\n    return x.strip()\n\ndef f(x):\n    y = clean(x)\n    save(y)",
    ),
    ("a.py", "def f():\n    a(1)\n\ndef g():\n    b(2)", "def g():\n    b(2)\n\ndef f():\n    a(1)"),
    ("a.py", "def f():\n    wait(86400)", "DAY = 86400\n\ndef f():\n    wait(DAY)"),
    (
        "js",
        "const out = [];\nfor (const i of items) {\n  out.push(i.id);\n}\nreturn out;",
        "return items.map(i => i.id);",
    ),
    ("js", "var n = 1;\nreturn n;", "const n = 1;\nreturn n;"),
    ("a.js", "function f(a) {\n  return a + 1;\n}", "const f = (a) => a + 1;"),
    (
        "ts",
        "for (let i = 0; i < items.length; i++) {\n  use(items[i]);\n}",
        "for (const item of items) {\n  use(item);\n}",
    ),
    ("go", "n := count(items)\nreturn n, nil", "return count(items), nil"),
    (
        "go",
        "if a {\n\treturn 1, nil\n} else {\n\treturn 2, nil\n}",
        "if a {\n\treturn 1, nil\n}\nreturn 2, nil",
    ),
    (
        "rs",
        "let mut s = 0;\nfor i in items {\n    s += i.price;\n}\ns",
        "items.iter().map(|i| i.price).sum()",
    ),
    ("rs", "return limit;", "limit"),
    ("java", "if (a) {\n  return 1;\n} else {\n  return 2;\n}", "return a ? 1 : 2;"),
    ("c", "return area(limit) * 2;", "int one = area(limit);\nreturn one * 2;"),
    (
        "cpp",
        "for (int i = 0; i < items.size(); i++) use(items[i]);",
        "for (const auto& item : items) use(item);",
    ),
]
MODIFICATIONS = [
    ("py", "print('Done')", "print('All done')"),
    ("py", "raise ValueError('bad')", "raise ValueError('limit is too low')"),
    ("py", "return get(items, timeout=30)", "return get(items, timeout=60)"),
    ("py", "print('here')\nreturn 1", "return 1"),
    ("a.py", "NAMES = ['a']", "NAMES = ['a', 'b']"),
    ("a.py", "def f(a):\n    return a", "def f(a: int) -> int:\n    return a"),
    ("js", "return { size: 12 };", "return { size: 16 };"),
    ("tsx", "return <b>Save it</b>;", "return <b>Save all</b>;"),
    ("go", 'fmt.Println("a")', 'fmt.Println("b")'),
    ("a.rs", "const MAX: u32 = 3;", "const MAX: u32 = 5;"),
    ("java", 'String s = "a";', 'String s = "b";'),
    ("a.c", "#define MAX 3", "#define MAX 5"),
    ("cpp", "double rate = 0.2;", "double rate = 0.25;"),
    ("a.css", ".card {\n  margin: 8px;\n}", ".card {\n  margin: 12px;\n}"),
    ("a.yml", "web:\n  replicas: 1", "web:\n  replicas: 3"),
    ("a.json", '{\n  "a": {\n    "b": 1\n  }\n}', '{\n  "a": {\n    "b": 2\n  }\n}'),
    ("a.md", "Run the tests first.", "Run the linter first."),
]
CASES = {
    "variable_rename": RENAMES,
    "error_handling": ERROR_HANDLING,
    "bug_fix": BUG_FIXES,
    "style_change": STYLE,
    "refactor": REFACTORS,
    "modification": MODIFICATIONS,
}
EVERY_CASE = [(pattern, *case) for pattern, cases in CASES.items() for case in cases]


@pytest.mark.parametrize(("pattern", "kind", "before", "after"), EVERY_CASE)
def test_names_the_pattern(pattern, kind, before, after):
    assert analyse_change(*files(kind, before, after), original="").pattern == pattern


@pytest.mark.parametrize(("kind", "before", "after"), [case[1:] for case in EVERY_CASE])
def test_putting_back_what_was_there_is_a_revert(kind, before, after):
    path, agents, persons = files(kind, before, after)
    assert analyse_change(path, agents, persons, original=persons).pattern == "revert"


def test_a_method_defined_outside_its_class_can_be_renamed():
    before = "int Store::load(int a) {\n    return a;\n}\n"
    assert analyse_change("a.cpp", before, before.replace("load", "fetch")).pattern == "variable_rename"
