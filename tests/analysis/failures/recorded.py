"""What real tools printed for small broken programs, and what must be read from it.

The files named `written_*` are not recordings: they were written in the tool's known format.
"""

from pathlib import Path

from loopwatch.analysis.failures import read_failures

ROOT = "/home/dev/shop"
OUTPUTS = {path.stem: path.read_text() for path in sorted(Path(__file__).with_name("outputs").glob("*.txt"))}
HEALTHY = [name for name in OUTPUTS if name.startswith("healthy_")]

_PYTEST = [
    ("tests/test_cart.py:12", "AssertionError: assert 2 == 3", "test_total"),
    ("shop/cart.py:5", "KeyError: 'price'", "TestCart.test_price[a - b]"),
]
_RUFF = [("lint.py:1", "F401: `os` imported but", None), ("lint.py:5", "F821: Undefined name `rate`", None)]
_MYPY = [("lint.py:5", 'name-defined: Name "rate"', None), ("lint.py:6", "return-value: Incompatible", None)]
_TY = [
    ("lint.py:1", "import-not-found: Cannot resolve imported module", None),
    ("lint.py:5", "missing-attribute: Object of type", None),
    ("lint.py:6", "invalid-explicit-return: Return type", None),
    ("lint.py:10", "invalid-explicit-return: Return type", None),
]
_TSC = [("bad.ts:1", "TS2322: Type 'string'", None), ("bad.ts:2", "TS2304: Cannot find name 'tax'", None)]
_UNDEFINED = "TypeError: Cannot read properties of undefined (reading 'length')"
_NODE_TEST = [
    ("node/cart.test.js:6", "AssertionError: Expected values to be strictly equal: 0 !== 1", "counts"),
    ("src/cart.js:2", _UNDEFINED, "is empty"),
]
_GO_TEST = [
    ("cart_test.go:11", "got 1, want 2", "TestFirst"),
    ("cart_test.go:16", "no price", "TestTable/one"),
    ("cart/cart.go:4", "panic: runtime error: index out of range [0] with length 0", "TestEmpty"),
]
_CARGO = [
    ("src/lib.rs:8", "E0425: cannot find function `tax`", None),
    ("src/lib.rs:9", "E0308: mismatched types: expected `i32`, found `&str`", None),
]
_NOT_A_NUMBER = 'NumberFormatException: For input string: "x"'
_BUN = "TypeError: undefined is not an object"
_SUMM = "NoMethodError: undefined method `summ'"
_BOUNDS = "Enum.OutOfBoundsError: out of bounds"
_ARRAY_TOTAL = "Error: Call to undefined function array_total()"
_TERRAFORM = [
    ("main.tf:6", 'Reference to undeclared input variable: An input variable with the name "zone"', None),
    ("main.tf:10", 'Call to unknown function: There is no function named "lenght"', None),
]
_KOTLIN = [("src/main/kotlin/shop/Cart.kt:3", "", None), ("src/main/kotlin/shop/Cart.kt:5", "", None)]
_WORKSPACE = [("apps/api/main.js:2", _UNDEFINED, None), ("src/cart.ts:1", "TS2322", None)]

# Per output: each failure's place, the start of its code and message, and its test.
EXPECTED = {
    "python": [("shop/cart.py:5", "KeyError: 'price'", None)],
    "python_chain": [("chain.py:6", "ValueError: bad cart", None)],
    "python_group": [
        ("group.py:9", "ExceptionGroup: checkout", None),
        ("shop/cart.py:5", "KeyError: 'price'", None),
        ("group.py:4", "ZeroDivisionError", None),
    ],
    "python_library": [("shop/cart.py:9", "JSONDecodeError: Expecting property", None)],
    "python_outage": [("outage.py:6", "RuntimeError: cannot save", None)],
    "python_syntax": [("broken.py:1", "SyntaxError: '(' was never closed", None)],
    **{f"pytest_{style}": _PYTEST for style in ("long", "short", "line", "native", "colour")},
    "pytest_no": [("tests/test_cart.py:None", said, test) for _, said, test in _PYTEST],
    "pytest_collection": [
        ("tests/test_import.py:1", "ImportError: cannot import name 'discount'", None),
        ("broken.py:1", "SyntaxError", None),
    ],
    "pytest_conftest": [("conf/conftest.py:1", "ModuleNotFoundError", None)],
    "pytest_group": [("tests/test_more.py:13", "ExceptionGroup: g", "test_group")],
    "pytest_setup": [
        ("tests/test_setup.py:6", "RuntimeError: no schema", "test_db"),
        ("tests/test_setup.py:13", "fixture 'till' not found", "test_missing"),
    ],
    "unittest": [
        ("shop/cart.py:5", "KeyError", "unit.CartTest.test_price"),
        ("unit.py:9", "AssertionError: 2 != 3", "unit.CartTest.test_total"),
    ],
    "django": [("dj.py:8", "AssertionError: <p>", "dj.PageTest.test_title (name='a')")],
    "sympy": [
        ("shop/cart.py:5", "KeyError", "test_price"),
        ("test_sym.py:5", "AssertionError: assert total([]) == 1", "test_total"),
    ],
    "doctest": [("doc.py:3", "one() Expected: 2 Got: 1", "doc.one")],
    "flake8": [("lint.py:1", "F401", None), ("lint.py:5", "F821: undefined name 'rate'", None)],
    "ruff_old": _RUFF,
    "ruff_concise": _RUFF,
    "ruff_full": [("broken.py:1", "invalid-syntax", None), ("broken.py:2", "invalid-syntax", None), *_RUFF],
    "mypy": _MYPY,
    "node_end": [("open.js:3", "SyntaxError: Unexpected end of input", None)],
    "pyright": [
        ("lint.py:1", 'reportMissingImports: Import "missing_mod" could not be resolved', None),
        ("lint.py:5", 'reportAttributeAccessIssue: Cannot access attribute "rate"', None),
        ("lint.py:6", "reportReturnType: Type", None),
        ("lint.py:10", "reportReturnType: Type", None),
    ],
    "ty": _TY,
    "ty_concise": _TY,
    "mypy_pretty": _MYPY,
    "tsc": _TSC,
    "tsc_pretty": _TSC,
    "eslint": [("broken.js:2", "Parsing error", None), ("lint.js:2", "no-undef: 'tax' is not defined", None)],
    "node": [("src/cart.js:2", _UNDEFINED, None)],
    "node_cause": [("cause.js:4", "Error: bad cart", None)],
    "node_esm": [("esm.mjs:3", "Error: ENOENT", None)],
    "node_missing": [("missing.js:1", "Error: Cannot find module './tax'", None)],
    "node_syntax": [("broken.js:2", "SyntaxError: Unexpected token ';'", None)],
    "node_import": [("i.mjs:1", "SyntaxError: The requested module", None)],
    "node_string": [("s.js:1", "boom", None)],
    "node_test_crash": [("m/a.test.js:1", "Error: Cannot find module './gone'", f"{ROOT}/m/a.test.js")],
    "node_test_spec": _NODE_TEST,
    "node_test_tap": _NODE_TEST,
    "jest": [
        (
            "jest/cart.test.js:5",
            "expect(received).toBe(expected) Expected: 1 Received: 0",
            "cart \u203a counts",
        ),
        ("src/cart.js:2", _UNDEFINED, "cart \u203a is empty"),
    ],
    "jest_suite": [
        ("broken.js:2", "SyntaxError: Unexpected token", None),
        ("jest/suite.test.js:1", "Cannot find module '../src/gone'", None),
    ],
    "vitest": [
        ("vi/suite.test.ts:1", "Error: Cannot find module", None),
        ("vi/cart.test.ts:5", "AssertionError: expected +0 to be 1", "cart > counts"),
        ("src/tax.ts:2", _UNDEFINED, "cart > is empty 1"),
        ("src/tax.ts:2", _UNDEFINED, "cart > is empty 2"),
    ],
    "go_build": [("build/a.go:3", '"os" imported', None), ("build/a.go:6", "undefined: price", None)],
    "go_vet": [("build/a.go:6", "undefined: price", None), ("vet/a.go:6", "fmt.Printf format", None)],
    "go_panic": [("main.go:6", "panic: runtime error: invalid memory address", None)],
    "go_timeout": [("t/a_test.go:5", "panic: test timed out", None)],
    "go_test": _GO_TEST,
    "go_test_verbose": _GO_TEST,
    "cargo_build": _CARGO,
    "cargo_short": _CARGO,
    "cargo_panic": [("src/lib.rs:3", "panic: index out of bounds", None)],
    "cargo_test": [
        ("src/lib.rs:3", "panic: index out of bounds", "empty"),
        ("src/lib.rs:14", "panic: assertion `left == right` failed left: 1 right: 2", "adds"),
        ("None:None", "ParseIntError", "parses"),
    ],
    "cargo_nocapture": [
        ("src/lib.rs:14", "panic: assertion", "adds"),
        ("src/lib.rs:3", "panic: index out of bounds", "empty"),
        ("None:None", "parses failed", "parses"),
    ],
    "java": [("shop/Cart.java:5", _NOT_A_NUMBER, None)],
    **{
        name: [
            (f"{folder}Bad.java:5", "cannot find symbol: method tax()", None),
            (f"{folder}Bad.java:6", "cannot find symbol: variable price", None),
        ]
        for name, folder in (("javac", ""), ("maven_compile", "src/main/java/shop/"))
    },
    "maven_test": [
        ("shop/Cart.java:5", _NOT_A_NUMBER, "CartTest.parses"),
        ("shop/CartTest.java:7", "AssertionFailedError: expected: <2> but was: <1>", "CartTest.adds"),
    ],
    "gcc": [("bad.c:3", "\u2018price\u2019 undeclared", None), ("inc.c:1", "tax.h: No such file", None)],
    "gcc_template": [("t.cpp:4", "no matching function", None)],
    "clang": [("bad.c:3", "use of undeclared identifier", None), ("inc.c:1", "'tax.h' file not found", None)],
    "clang_template": [("t.cpp:4", "no matching constructor", None)],
    "c_assert": [("as.c:3", "Assertion `1 == 2' failed", None)],
    "ld": [("link.c:None", "undefined reference to `tax'", None)],
    "ld_debug": [("link.c:3", "undefined reference to `tax'", None)],
    "ld_gold": [("link.c:None", "undefined reference to 'tax'", None)],
    "asan": [("san.c:2", "AddressSanitizer: stack-buffer-overflow", None)],
    "cpp_uncaught": [("None:None", "std::runtime_error: no price", None)],
    "biome": [
        ("broken.ts:1", "SyntaxError: Expected an expression", None),
        ("broken.ts:None", "format: Code formatting aborted", None),
        ("cart.ts:3", "lint/suspicious/noDoubleEquals: Using ==", None),
        ("cart.ts:None", "format: Formatter would have printed", None),
    ],
    "bun": [("cart.ts:2", _BUN, None)],
    "bun_syntax": [("broken.ts:1", "Unexpected ;", None)],
    "bun_test": [
        ("cart.test.ts:6", "expect(received).toBe(expected) Expected: 5 Received: 2", "cart > sums prices"),
        ("cart.ts:2", _BUN, "cart > is empty"),
    ],
    "deno": [("cart.ts:2", _UNDEFINED, None)],
    "deno_check": _TSC,
    "deno_lint": [("bad.ts:1", "no-unused-vars: `a` is never used", None)],
    "deno_test": [
        ("cart_test.ts:4", "Error: wrong total", "sums prices"),
        ("cart.ts:2", _UNDEFINED, "is empty"),
    ],
    "dotnet_build": [
        ("Cart.cs:7", "CS1061: 'string' does not", None),
        ("Cart.cs:7", "CS0103: The name 'tax'", None),
    ],
    "dotnet_run": [("Cart.cs:7", "FormatException: The input string 'x'", None)],
    "written_dotnet_test": [
        (
            "CartTests.cs:9",
            "AssertionError: Assert.Equal() Failure: Values differ Expected: 5",
            "Shop.CartTests.Sums",
        ),
        ("Cart.cs:7", "FormatException: The input", 'Shop.CartTests.Parses(price: "x")'),
    ],
    "written_dotnet_platform": [("CartTests.cs:9", "AssertionError: Assert.AreEqual failed", "Sums")],
    "elixir": [("lib/cart.ex:3", _BOUNDS, None)],
    "elixir_compile": [("lib/tax.ex:2", "CompileError: undefined function percent/1", None)],
    "elixir_syntax": [("lib/tax.ex:2", "SyntaxError: unexpected token", None)],
    "written_elixir_pointer": [("lib/tax.ex:2", 'undefined variable "rate"', None)],
    "exunit": [
        ("test/cart_test.exs:5", "AssertionError: Assertion with == failed code: assert", "sums prices"),
        ("lib/cart.ex:3", _BOUNDS, "takes the first"),
    ],
    "kotlinc": _KOTLIN,
    "gradle_kotlin": _KOTLIN,
    "gradle_script": [("build.gradle:5", "A problem occurred evaluating root project", None)],
    "gradle_test": [
        ("CartTest.kt:14", "NumberFormatException", "CartTest > parses"),
        ("CartTest.kt:9", "AssertionError", "CartTest > counts items"),
    ],
    "gradle_test_full": [
        ("shop/Cart.kt:3", _NOT_A_NUMBER, "CartTest > parses"),
        ("shop/CartTest.kt:9", "AssertionError: expected:<2> but was:<1>", "CartTest > counts items"),
    ],
    "minitest": [
        ("test/cart_test.rb:9", "AssertionError: Expected: 1 Actual: 2", "CartTest#test_count"),
        ("lib/cart.rb:3", _SUMM, "CartTest#test_total"),
    ],
    "rspec": [
        ("lib/cart.rb:3", _SUMM, "Cart sums prices"),
        ("spec/cart_spec.rb:8", "AssertionError: expected: 1 got: 2", "Cart counts"),
    ],
    "rspec_load": [("other/tax_spec.rb:1", "LoadError: cannot load such file -- tax", None)],
    "rubocop": [
        ("lint.rb:3", "Lint/UselessAssignment", None),
        ("lint.rb:4", "Style/StringLiterals: Prefer", None),
    ],
    "ruby": [("lib/cart.rb:3", _SUMM, None)],
    "ruby_syntax": [("broken.rb:3", "syntax error", None)],
    "php": [("src/cart.php:4", _ARRAY_TOTAL, None)],
    "php_syntax": [("broken.php:2", "SyntaxError: syntax error", None)],
    "phpunit": [
        ("src/cart.php:4", _ARRAY_TOTAL, "CartTest::testTotal"),
        (
            "tests/CartTest.php:15",
            "AssertionError: Failed asserting that 2",
            "CartTest::testCount with data set #0 (2)",
        ),
    ],
    "terraform": _TERRAFORM,
    "terraform_plain": _TERRAFORM,
    "terraform_test": [("main.tftest.hcl:4", "Test assertion failed: Wrong region.", "region")],
    "googletest": [("cart_test.cc:3", "AssertionError: Expected equality", "Cart.Counts")],
    "clippy": [("src/lib.rs:2", "clippy::needless_return: unneeded `return`", None)],
    "shellcheck": [("deploy.sh:2", "SC2164: Use 'cd", None), ("deploy.sh:3", "SC2086: Double quote", None)],
    "perl": [("a.pl:1", "syntax error at a.pl", None)],
    "pnpm": _WORKSPACE,
    "turbo": _WORKSPACE[::-1],
    "written_compose": [("app.py:3", "KeyError: 'PORT'", None)],
    "written_golangci_mise": [
        ("cart.go:12", "errcheck: Error return value", None),
        ("tax.go:3", "undefined: rate", None),
    ],
    "lld": [("link.c:3", "undefined symbol: tax", None)],
}


def described(output, root=ROOT):
    return [
        (f"{f.path}:{f.line}", f"{f.code}: {f.message}" if f.code else f.message, f.test)
        for f in read_failures(output, root)
    ]


def places(output, root=ROOT):
    return [place for place, _, _ in described(output, root)]
