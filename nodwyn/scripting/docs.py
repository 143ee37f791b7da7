"""Documentation for a name: from a primitive's declaration, or a definition's `;;>` comment."""

import re
from collections.abc import Iterable

from msgspec import Struct

from nodwyn.interpreter.sources import Source

_DOCUMENTED = re.compile(
    r"^(?P<doc>(?:;;>.*\n)+)"
    r"\((?P<form>define|define-syntax)\s+(?P<head>\((?:[^()]|\([^()]*\))*\)|[^\s()]+)"
    r"(?: (?P<number>[\d/]+)\)$)?",
    re.MULTILINE,
)


class Doc(Struct):
    name: str
    signature: str
    text: str
    file: str


def documented(sources: Iterable[Source]) -> dict[str, Doc]:
    """In the order of definition. A later definition's comment replaces an earlier one's."""
    docs = {}
    for source in sources:
        for found in _DOCUMENTED.finditer(source.text.replace("\r\n", "\n")):
            signature = " ".join(found["head"].split())
            name = signature.strip("()").partition(" ")[0]
            text = re.sub(r"(?m)^;;> ?", "", found["doc"]).rstrip()
            # A macro, or a procedure with optional arguments, opens with how it is called.
            if call := re.match(rf"`(\({re.escape(name)}[ )][^`]*)`\s+", text):
                signature, text = " ".join(call[1].split()), text[call.end() :]
                text = text[:1].upper() + text[1:]
            elif found["number"] and signature == name:
                text += f" By default, {found['number']}."
            docs[name] = Doc(name, signature, text, source.name)
    return docs
