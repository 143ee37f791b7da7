"""Time long replies through the real chat, in a pseudo-terminal of 100 columns.

A scripted server streams each reply as fast as it is read, one token of four characters an event.
The times run from Enter until the last word is on the terminal. Linux only.
"""

import os
import time
from pathlib import Path

import pexpect
from scratch import NODWYN, row, scratch

from tests.support.scripted import delta, raw, sse

TOKENS = (10_000, 100_000)
TOKEN_CHARS = 4
LAST_WORD = "FINIS"

MIXED = """\
## What changed

The loop in `calc.py` stopped **one short**, so the last element was never added to the total.

1. `total()` now covers the *whole* list.
2. An empty list gives 0.

```python
def total(xs: list[int]) -> int:
    return sum(xs)  # all of them
```

| case | before | after |
|---|--:|--:|
| three items | 3 | 6 |

"""
REPLIES = {  # how each opens, and what it then repeats
    "mixed Markdown": ("", MIXED),
    "one Python block": ("```python\n", "    total = add(total, items[index], 'x')  # step\n"),
    "one line": ("", "word "),
}


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def timed(text: str) -> str:
    tokens = (text[start : start + TOKEN_CHARS] for start in range(0, len(text), TOKEN_CHARS))
    events = [delta(content=token) for token in (*tokens, f"\n{LAST_WORD}")]
    with scratch() as place:
        place.server.script(raw(sse(*events, delta("stop"), "[DONE]")))
        env = place.env | {"TERM": "xterm-256color"}
        with pexpect.spawn(
            NODWYN, cwd=place.project, env=env, dimensions=(40, 100), timeout=600, maxread=65536
        ) as chat:
            chat.delaybeforesend = None
            chat.expect_exact("›".encode())
            began, used = time.monotonic(), cpu_seconds(chat.pid)
            chat.send("go\r")
            chat.expect_exact(LAST_WORD)
            wall, cpu = time.monotonic() - began, cpu_seconds(chat.pid) - used
            chat.sendeof()
            chat.expect(pexpect.EOF)
    return f"{wall:.2f} s ({cpu:.2f} s CPU)"


if __name__ == "__main__":
    row("a streamed reply", *(f"{count:,} tokens" for count in TOKENS))
    row(*["---"] * (1 + len(TOKENS)))
    for name, (opening, unit) in REPLIES.items():
        row(name, *(timed(opening + unit * (n * TOKEN_CHARS // len(unit))) for n in TOKENS))
