"""Write the Scheme reference: `python -m nodwyn.workbench.reference > docs/reference.md`."""

import re
import sys
from collections.abc import Iterator

import nodwyn.scripting.primitives.table  # noqa: F401  (fills PRIMITIVES)
from nodwyn.interpreter.sources import Source, read_source, scheme_dir, shipped_library
from nodwyn.scripting.docs import documented
from nodwyn.scripting.primitives.registry import PRIMITIVES
from nodwyn.workbench.testing.runner import kit_source

_INTRODUCTION = """\
# Scheme reference

<!-- Generated: python -m nodwyn.workbench.reference > docs/reference.md -->

A strategy is R7RS-small without files, processes, `load` or `define-library`, plus SRFI 1, SRFI 69,
`match`, and what is on this page. In `nodwyn eval`, `(describe 'name)` shows any entry but the
test kit's. The [tutorial](tutorial.md) shows them in use.

- **Records** are alists with symbol keys: `(assoc-ref reply 'content)`.
- **Errors** are objects that `guard` catches and `error-kind` classifies. Mistakes in Scheme have
  the kinds `error`, `type`, `range`, `record`, `syntax`, `json` and `regexp`. Nothing catches a
  stop or a spent limit, and no `dynamic-wind` thunk runs for one. The same holds for runaway code,
  unless it runs in a `sandbox-environment`.
- **Redefining.** All files load into one environment. To define or `set!` a primitive, or any name
  under [The library](#the-library), changes the library too, so give your own procedures other
  names. If the library cannot call the new definition, a note says so as the file loads. A macro
  is the exception, since the library's uses of it are expanded already. Any other name, such as
  `map` or `string-join`, changes only from your file on.
- **Sharing.** `include` reads a neighbouring file. Everything built in is defined already, so
  `import` only checks that a library is there, and adds the names of a `prefix` or a `rename`.
- **Order.** Arguments and `let` bindings are evaluated from left to right, and so are the items of
  `map`. Under `nodwyn test`, each branch's primitive ends before the next branch runs, so a
  strategy runs the same way every time.
- **A continuation** cannot outlive its turn, or in `nodwyn eval` the input that made it. Each of
  those is a separate job, whose stack is freed when it ends.
- **`current-jiffy`** is not logged, so a request that depends on it reruns differently.
- **Tail calls.** A call of a primitive or of the library keeps its frame for traces, so it is not a
  tail call.

| Section | |
|---|---|
| [Primitives](#primitives) | the only ways out of Scheme |
| [The library](#the-library) | the loop and every policy, in `scheme/` |
| [Shipped strategies](#shipped-strategies) | what `--strategy NAME` loads |
| [The runtime](#the-runtime) | branches, errors, JSON, strings, regexps, `include`, `eval` |
| [The test kit](#the-test-kit) | for `nodwyn test` |
"""


def reference() -> str:
    return "\n".join([_INTRODUCTION, *(f"{block}\n" for block in _blocks())])


def _blocks() -> Iterator[str]:
    yield "## Primitives"
    for module in sorted({known.module for known in PRIMITIVES.values()}):
        yield f"### {(sys.modules[module].__doc__ or module).rstrip('.')}"
        declared = (known for known in PRIMITIVES.values() if known.module == module)
        yield from (_entry(known.signature, known.doc) for known in declared)

    yield "## The library"
    for source in shipped_library():
        yield from (f"### {source.name}", _header(source), *_entries(source))

    yield "## Shipped strategies"
    yield "\n".join(
        f"- [{file.stem}](../scheme/strategies/{file.name}): {_purpose(read_source(file))}"
        for file in sorted((scheme_dir() / "strategies").glob("*.scm"))
    )

    yield "## The runtime"
    for file in sorted((scheme_dir() / "runtime").glob("*.scm")):
        yield from _entries(read_source(file))

    yield from ("## The test kit", _header(kit_source()), *_entries(kit_source()))


def _header(source: Source) -> str:
    opening = source.text.partition("\n\n")[0]
    return re.sub(r"(?m)^;;; ?", "", opening)


def _purpose(strategy: Source) -> str:
    return _header(strategy).partition(": ")[2].replace("\n", "\n  ")


def _entries(source: Source) -> Iterator[str]:
    return (_entry(doc.signature, doc.text) for doc in documented([source]).values())


def _entry(signature: str, text: str) -> str:
    return f"**`{signature}`**: {text}"


if __name__ == "__main__":
    sys.stdout.write(reference())
