"""`python -m nodwyn.daemon.lexing LANGUAGE`: split stdin into runs of one colour, as JSON."""

import json
import sys
from itertools import groupby

from pygments.lexers import get_lexer_by_name
from pygments.token import Comment, Generic, Keyword, Name, Number, Operator, String

_ROLES = {
    "comment": (Comment, Generic.Heading, Generic.Subheading),
    "keyword": (Keyword, Operator.Word),
    "name": (Name.Builtin, Name.Class, Name.Function, Name.Tag),
    "number": (Number, Name.Decorator),
    "string": (String, Generic.Inserted),
    "deleted": (Generic.Deleted,),
}


def _role(kind: tuple[str, ...]) -> str:
    matching = (role for role, kinds in _ROLES.items() if any(kind[: len(k)] == k for k in kinds))
    return next(matching, "")


if __name__ == "__main__":
    tokens = get_lexer_by_name(sys.argv[1]).get_tokens_unprocessed(sys.stdin.buffer.read().decode())
    runs = groupby(tokens, lambda token: _role(token[1]))
    json.dump([(role, "".join(token[2] for token in run)) for role, run in runs], sys.stdout)
