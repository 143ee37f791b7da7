"""Finding your way at the REPL."""

from nodwyn.errors import UsageError
from nodwyn.interpreter.sources import read_source, scheme_dir
from nodwyn.interpreter.values import UNSPECIFIED
from nodwyn.scripting.branch import Branch
from nodwyn.scripting.docs import documented
from nodwyn.scripting.primitives.registry import PRIMITIVES, primitive
from nodwyn.scripting.strategy import Strategy
from nodwyn.text import did_you_mean


@primitive()
async def describe(branch: Branch, strategy: Strategy, /, name: object) -> object:
    """Display `(documentation name)`."""
    branch.display(f"{await documentation(strategy, name)}\n")
    return UNSPECIFIED


@primitive()
async def documentation(strategy: Strategy, /, name: object) -> str:
    """The text that documents a primitive, or a definition with a `;;>` comment."""
    if not isinstance(name, str):
        raise UsageError("quote the name, as in (describe 'model-turn)")
    docs = _entries(strategy)
    if name not in docs and strategy.interpreter.defines(name):
        raise UsageError(
            f"{name} has no entry here: it is standard Scheme (R7RS, SRFI 1 or 69), "
            "or has no ;;> comment"
        )
    if name not in docs:
        raise UsageError(f"nothing documents {name}{did_you_mean(name, docs)}")
    return "\n".join(docs[name])


@primitive()
async def apropos(branch: Branch, strategy: Strategy, /, word: object) -> object:
    """Display how to call everything that has WORD in its name, and then the names of what has it
    in its documentation."""
    if not isinstance(word, str) or not word.strip():
        raise UsageError('apropos takes a word, as in (apropos "context")')
    docs, word = _entries(strategy), word.casefold()
    names = sorted(n for n in {*strategy.interpreter.names(), *docs} if word in n.casefold())
    lines = [docs[name][0] if name in docs else name for name in names]
    others = [name for name in sorted(docs.keys() - names) if word in docs[name][1].casefold()]
    lines += [f"See also: {' '.join(others)}"] if others else []
    branch.display("\n".join(lines or [f"Nothing mentions {word}."]) + "\n")
    return UNSPECIFIED


@primitive(acts=True)
async def trace_primitives(branch: Branch, /, on: bool = True) -> object:
    """For the rest of this turn, display each call of a primitive and what it gives, until ON is
    #f. At the REPL, `(trace-primitives) (give-task "...")` shows what the loop does."""
    branch.job.is_traced = on
    return UNSPECIFIED


def _entries(strategy: Strategy) -> dict[str, tuple[str, str]]:
    """By name, how it is called and what it does."""
    runtime = [read_source(file) for file in (scheme_dir() / "runtime").glob("*.scm")]
    return {
        **{doc.name: (doc.signature, doc.text) for doc in documented(runtime).values()},
        **{known.name: (known.signature, known.doc) for known in PRIMITIVES.values()},
        **{doc.name: (doc.signature, doc.text) for doc in documented(strategy.sources).values()},
    }
