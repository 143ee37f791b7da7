"""Run nodwyn in a real pseudo-terminal, and read the screen as a person would."""

import os
import sys
import time

import pexpect
import pyte

PATIENCE_SECONDS = 30
ENTER, TAB, UP, DOWN, ESCAPE = "\r", "\t", "\x1b[A", "\x1b[B", "\x1b"


def ctrl(letter):
    return chr(ord(letter) & 0x1F)


def pasted(text):
    return f"\x1b[200~{text}\x1b[201~"


class Terminal:
    def __init__(self, *args, cwd, columns=100, rows=30, **env):
        self.screen = pyte.HistoryScreen(columns, rows, history=100_000)
        self.raw = ""
        self._stream = pyte.Stream(self.screen)
        inherited = {k: v for k, v in os.environ.items() if k not in ("NO_COLOR", "COLUMNS")}
        self.child = pexpect.spawn(
            sys.executable,
            ["-m", "nodwyn", *map(str, args)],
            cwd=cwd,
            env=inherited | {"TERM": "xterm-256color"} | env,
            dimensions=(rows, columns),
            encoding="utf-8",
        )
        self.child.delaybeforesend = None
        self.child.ptyproc.delayafterclose = 0
        self.screen.write_process_input = self.child.send

    def close(self):
        self.child.close(force=True)

    @property
    def lines(self):
        """The scrollback, then the screen."""
        columns = range(self.screen.columns)
        rows = [
            *self.screen.history.top,
            *(self.screen.buffer[y] for y in range(self.screen.lines)),
        ]
        text = "\n".join("".join(row[x].data for x in columns).rstrip() for row in rows)
        return text.rstrip().split("\n")

    @property
    def text(self):
        return "\n".join(self.lines)

    @property
    def draft(self):
        """The line that the cursor is on."""
        return self.screen.display[self.screen.cursor.y].rstrip()

    def look_of(self, word):
        """The first cell of the last `word` on the screen, with its `fg`, `bold` and so on."""
        y = max(y for y, line in enumerate(self.screen.display) if word in line)
        return self.screen.buffer[y][self.screen.display[y].index(word)]

    def type(self, *keys):
        self.child.send("".join(keys))

    def say(self, line):
        self.type(line, ENTER)

    def pause(self, seconds):
        """Keep hands off the keyboard."""
        until = time.monotonic() + seconds
        while time.monotonic() < until:
            self._read()

    def wait_until(self, condition, what="the condition"):
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not condition():
            alive = self._read() and time.monotonic() < deadline
            assert alive or condition(), f"never saw {what}. The screen:\n{self.text}"

    def see(self, *texts):
        self.wait_until(lambda: all(text in self.text for text in texts), repr(texts))

    def exit_status(self):
        deadline = time.monotonic() + PATIENCE_SECONDS
        while self._read():
            assert time.monotonic() < deadline, f"still running. The screen:\n{self.text}"
        return self.child.wait()

    def _read(self):
        """Take in all that has been written, so that no half-drawn frame is judged."""
        wait = 0.05
        try:
            for _ in range(100):
                output = self.child.read_nonblocking(65536, wait)
                self.raw += output
                self._stream.feed(output)
                wait = 0.01
        except pexpect.TIMEOUT:
            pass
        except pexpect.EOF:
            return False
        return True
