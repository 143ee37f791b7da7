"""A bare client of the Agent Client Protocol, which drives the real `nodwyn acp`."""

import itertools
import json
import subprocess
import sys


class Editor:
    def __init__(self, folder, *flags):
        self.folder = str(folder)
        self.process = subprocess.Popen(
            [sys.executable, "-m", "nodwyn", "acp", *flags],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            cwd="/",  # a session works in its own folder
        )
        self.frames = []  # all that came
        self.choose = None  # the optionId for each question; None leaves it unanswered
        self._ids = itertools.count()

    def write(self, frame):
        data = (
            frame if isinstance(frame, bytes) else json.dumps({"jsonrpc": "2.0"} | frame).encode()
        )
        self.process.stdin.write(data + b"\n")
        self.process.stdin.flush()

    def send(self, method, **params):
        self.write({"id": (id := next(self._ids)), "method": method, "params": params})
        return id

    def until(self, holds):
        """The first frame, from now on, for which it holds."""
        while line := self.process.stdout.readline():
            self.frames.append(frame := json.loads(line))
            if frame.get("method") == "session/request_permission" and self.choose:
                outcome = {"outcome": "selected", "optionId": self.choose}
                self.write({"id": frame["id"], "result": {"outcome": outcome}})
            if holds(frame):
                return frame
        raise EOFError("nodwyn acp has ended")

    def answer_to(self, id):
        """Its result, or else its error."""
        frame = self.until(lambda frame: frame.get("id", -1) == id and "method" not in frame)
        return frame.get("result", frame.get("error"))

    def call(self, method, **params):
        return self.answer_to(self.send(method, **params))

    def open(self, method="session/new", **params):
        opened = self.call(method, **{"cwd": self.folder, "mcpServers": []} | params)
        self.id = opened.get("sessionId") or params.get("sessionId")
        return opened

    def ask(self, *blocks):
        """Send a prompt, and give the request's id. A string is a block of text."""
        prompt = [{"type": "text", "text": b} if isinstance(b, str) else b for b in blocks]
        return self.send("session/prompt", sessionId=self.id, prompt=prompt)

    def prompt(self, *blocks):
        return self.answer_to(self.ask(*blocks))

    def cancel(self):
        self.write({"method": "session/cancel", "params": {"sessionId": self.id}})

    def updates(self, kind):
        updates = (frame.get("params", {}).get("update", {}) for frame in self.frames)
        return [update for update in updates if update.get("sessionUpdate") == kind]

    def said(self, kind="agent_message_chunk"):
        return "".join(update["content"]["text"] for update in self.updates(kind))

    def close(self):
        """Gives the exit status."""
        self.process.stdin.close()
        try:
            self.frames += map(json.loads, self.process.stdout)
            return self.process.wait(30)
        finally:
            self.process.kill()
            self.process.stdout.close()
