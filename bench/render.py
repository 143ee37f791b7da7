"""Time the chat's Markdown renderer on long replies that arrive four characters at a time."""

import time

from nodwyn.cli.terminal.canvas import Canvas
from nodwyn.cli.terminal.markdown import MarkdownStream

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
REPLIES = {
    "mixed Markdown": ("", MIXED),
    "one Python block": ("```python\n", "    total = add(total, items[index], 'x')  # step\n"),
    "one line": ("", "word "),
}


def seconds(text: str) -> float:
    stream, began = MarkdownStream(Canvas(lambda: 100, colour=True)), time.process_time()
    for start in range(0, len(text), 4):
        stream.feed(text[start : start + 4])
    stream.finish()
    return time.process_time() - began


if __name__ == "__main__":
    seconds(MIXED)  # loads the lexer
    for name, (opening, unit) in REPLIES.items():
        times = (seconds(opening + unit * (size // len(unit))) for size in (100_000, 400_000))
        print(f"| {name} | " + " | ".join(f"{each:.2f} s" for each in times) + " |")
