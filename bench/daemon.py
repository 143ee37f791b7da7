"""Measure `nodwyn daemon` from outside, against the scripted model of model_server.py. Linux only.

python bench/daemon.py [--sessions 100] [--rounds 10] [--open 1000] [--json]
"""

import argparse
import contextlib
import json
import socket
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import measure
from model_server import ANSWER, MODEL, write_files

MODEL_DELAY = 0.05
LATENCY_SAMPLES = 500
LONG_LOG_EVENTS = 20_000
LONG_ROUNDS = 1000


class Daemon:
    def __init__(self, pid, path):
        self._pid, self._path = pid, path
        self._socket = socket.socket(socket.AF_UNIX)
        self._socket.connect(str(path))
        self._lines = self._socket.makefile("rb")

    def another_client(self):
        return Daemon(self._pid, self._path)

    def post(self, method, **params):
        request = {"jsonrpc": "2.0", "id": method, "method": method, "params": params}
        self._socket.sendall(json.dumps(request).encode() + b"\n")

    def frame(self):
        return json.loads(self._lines.readline())

    def call(self, method, **params):
        self.post(method, **params)
        while (frame := self.frame()).get("id") != method:
            pass
        if "error" in frame:
            sys.exit(f"{method}: {frame['error']['message']}")
        return frame["result"]

    def events(self):
        while True:
            if "params" in (frame := self.frame()):
                yield frame["params"]["event"]

    def cpu_seconds(self):
        return measure.cpu_seconds(self._pid, children=True)

    def megabytes(self, field="VmRSS"):
        status = Path(f"/proc/{self._pid}/status").read_text()
        return int(status.partition(f"{field}:")[2].split()[0]) / 1024


@contextlib.contextmanager
def serving(home):
    command = [sys.executable, "-m", "nodwyn", "daemon"]
    environment = measure.clean_env(home.parent / "user") | {"NODWYN_HOME": str(home)}
    with subprocess.Popen(command, text=True, env=environment, stderr=subprocess.PIPE) as process:
        try:
            if "serving on" not in (said := process.stderr.readline()):
                sys.exit(said + process.stderr.read())
            yield Daemon(process.pid, home / "daemon.sock")
        finally:
            process.terminate()


@contextlib.contextmanager
def fresh_daemon(url, rounds):
    with tempfile.TemporaryDirectory() as folder:
        home, project = Path(folder, "home"), Path(folder, "project")
        home.mkdir()
        write_files(project, rounds)
        (home / "config.toml").write_text(
            "[limits]\nrequests = 100000\ntool_calls = 100000\n"
            f'[control]\nprovider = "openai"\nurl = "{url}"\nmodel = "{MODEL}"\nnum_ctx = 9000000\n'
        )
        with serving(home) as daemon:
            yield daemon, str(project)


def open_sessions(daemon, project, count):
    return [daemon.call("session.open", repo=project)["id"] for _ in range(count)]


def close_sessions(daemon, ids):
    for each in ids:
        daemon.call("session.close", id=each)
    time.sleep(2)  # memory is returned once the closing has died down


def many_at_once(url, sessions, rounds):
    """Start-up counts, and one client follows every session, as a console would."""
    began = time.monotonic()
    with fresh_daemon(url, rounds) as (daemon, project):
        empty = daemon.megabytes()
        ids = open_sessions(daemon, project, sessions)
        for each in ids:
            daemon.post("session.subscribe", id=each)
            daemon.post("session.send", id=each, text=f"ROUNDS={rounds} FILE=. SESSION={each}")
        answers = ended = 0
        for event in daemon.events():
            answers += event["kind"] == "llm.resp" and event.get("content") == ANSWER
            ended += event["kind"] == "turn.end"
            if ended == sessions:
                break
        wall, cpu, peak = time.monotonic() - began, daemon.cpu_seconds(), daemon.megabytes("VmHWM")
        with urllib.request.urlopen(url.removesuffix("/v1") + "/report") as response:
            report = json.load(response)
        if not answers == report["finished"] == sessions:
            sys.exit(f"{answers} of {sessions} tasks finished: {report['errors'][:1] or event}")
        close_sessions(daemon, ids)
        return {
            "wall, s": wall,
            "CPU, s": cpu,
            "RSS with no session, MB": empty,
            "peak RSS, MB": peak,
            "RSS a live session, MB": (peak - empty) / sessions,
            "RSS after closing, MB": daemon.megabytes(),
        }


def info_times(daemon, session_id, going_on):
    waits = []
    while going_on(len(waits)):
        began = time.perf_counter()
        daemon.call("session.info", id=session_id)
        waits.append(1000 * (time.perf_counter() - began))
        time.sleep(0.002)
    return {"median, ms": statistics.median(waits), "slowest, ms": max(waits)}


def beside_a_spinning_session(url):
    with fresh_daemon(url, 0) as (daemon, project):
        spinning, other = open_sessions(daemon, project, 2)
        daemon.post("session.eval", id=spinning, source="(let spin () (spin))")
        time.sleep(0.2)
        figures = info_times(daemon, other, lambda count: count < LATENCY_SAMPLES)
        if not daemon.call("session.info", id=spinning)["busy"]:
            sys.exit("the session was not spinning")
        return figures


def beside_a_long_session(url):
    """The slowest `session.info` of another session, in each part of a long one's life."""
    with fresh_daemon(url, LONG_ROUNDS) as (daemon, project), ThreadPoolExecutor(1) as pool:
        long, other = open_sessions(daemon, project, 2)
        watcher = daemon.another_client()

        def work():
            daemon.call("session.subscribe", id=long)
            daemon.call("session.send", id=long, text=f"ROUNDS={LONG_ROUNDS} FILE=.")
            end = next(event for event in daemon.events() if event["kind"] == "turn.end")
            if end["outcome"] != "done":
                sys.exit(f"the long session did not finish: {end}")

        def slowest_during(job, *args, **params):
            running = pool.submit(job, *args, **params)
            figures = info_times(watcher, other, lambda count: not (count and running.done()))
            running.result()
            return figures["slowest, ms"]

        return {
            "while it works, ms": slowest_during(work),
            "while it closes, ms": slowest_during(close_sessions, daemon, [long]),
            "while it is read, ms": slowest_during(daemon.call, "session.info", id=long),
            "while it resumes, ms": slowest_during(daemon.call, "session.resume", id=long),
        }


def many_open(url, count):
    with fresh_daemon(url, 0) as (daemon, project):
        empty, began = daemon.megabytes(), time.monotonic()
        ids = open_sessions(daemon, project, count)
        opened, full = time.monotonic(), daemon.megabytes()
        if sum(row["open"] for row in daemon.call("session.list")) != count:
            sys.exit("not every session is open")
        listed = time.monotonic()
        for each in ids:
            daemon.call("session.eval", id=each, source="(+ 1 2)")
        close_sessions(daemon, ids)
        return {
            "opening one, ms": 1000 * (opened - began) / count,
            "listing all, ms": 1000 * (listed - opened),
            "RSS a session, MB": (full - empty) / count,
            "RSS after closing, MB": daemon.megabytes(),
        }


def catching_up(url):
    with fresh_daemon(url, 0) as (daemon, project):
        (only,) = open_sessions(daemon, project, 1)
        source = f'(do ((n 0 (+ n 1))) ((= n {LONG_LOG_EVENTS})) (log-note "a line of text"))'
        daemon.call("session.eval", id=only, source=source)
        daemon.call("session.close", id=only)
        began = time.monotonic()
        last = daemon.call("session.subscribe", id=only)["seq"]
        next(event for event in daemon.events() if event["seq"] == last)
        return {"wall, ms": 1000 * (time.monotonic() - began)}


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--sessions", type=int, default=100)
    parser.add_argument("--rounds", type=int, default=10)
    parser.add_argument("--open", type=int, default=1000, help="sessions to hold open")
    parser.add_argument("--json", action="store_true")
    args = parser.parse_args()
    with measure.model_server(MODEL_DELAY) as url, measure.model_server() as prompt_url:
        results = {
            f"{args.sessions} sessions x {args.rounds} rounds at once": many_at_once(
                url, args.sessions, args.rounds
            ),
            "session.info while another session spins": beside_a_spinning_session(url),
            f"session.info beside {LONG_ROUNDS:,} rounds": beside_a_long_session(prompt_url),
            f"{args.open:,} open sessions": many_open(url, args.open),
            f"catching up on {LONG_LOG_EVENTS:,} events": catching_up(url),
        }
    if args.json:
        print(json.dumps(results))
        return
    for title, figures in results.items():
        print(title)
        for name, value in figures.items():
            print(f"  {name:<26}{value:8.2f}")


if __name__ == "__main__":
    main()
