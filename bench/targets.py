"""nodwyn against the peer that is hardest to beat on each count, and the ratio that it aims for.

Codex has no tool that reads a file, so beside it each round is a `cat`, in each agent's sandbox.
nodwyn knows that `cat` only reads, so `env cat` stands for a command that needs its checkpoints.
Runs are interleaved, a figure is their median, and a round's cost is net of a one-round run.
"""

import argparse
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from statistics import median

import daemon
import measure
from compare import (
    COLD,
    LONG,
    MANY,
    Metric,
    Sample,
    Workload,
    cpu,
    first_request,
    rss,
    run_once,
    wall,
)
from harnesses import SUBJECT, Harness, known
from model_server import write_files
from scratch import NODWYN, row

SECONDS = 200  # for one run
COLD_RUNS = 5  # for each long one

Row = tuple[str, float, float, float]  # what is measured, nodwyn's figure, the peer's, the target


class Pair:
    """nodwyn and one peer, on the same work."""

    def __init__(self, both: list[Harness], long: Workload, root: Path, repeat: int) -> None:
        self._both, self._long = both, long
        self._cold = cold = replace(COLD, command=long.command)
        self._samples = {(harness, work): [] for harness in both for work in (cold, long)}
        with measure.model_server() as url:
            for harness in both:  # not counted: caches, first-run setup
                run_once(harness, cold, url, root, SECONDS)
            for work in ([cold] * COLD_RUNS + [long]) * repeat:
                for harness in both:
                    self._samples[harness, work].append(run_once(harness, work, url, root, SECONDS))

    def _medians(self, work: Workload, metric: Metric) -> list[float]:
        return [median(map(metric, self._samples[harness, work])) for harness in self._both]

    def at_the_start(self, metric: Metric) -> list[float]:
        return [1000 * seconds for seconds in self._medians(self._cold, metric)]

    def at_the_end(self, metric: Metric) -> list[float]:
        return self._medians(self._long, metric)

    def a_round(self, metric: Metric) -> list[float]:
        rounds = self._long.rounds - self._cold.rounds
        figures = zip(self.at_the_start(metric), self.at_the_end(metric), strict=True)
        return [(1000 * long - cold) / rounds for cold, long in figures]


def own_cpu(sample: Sample) -> float:
    return sample.usage.own_cpu


def commands(both: list[Harness], root: Path, repeat: int) -> Iterator[Row]:
    pair = Pair(both, replace(LONG, command="cat"), root, repeat)
    yield "start to the first request, ms", *pair.at_the_start(first_request), 1.0
    yield "own CPU for a round with a `cat`, ms", *pair.a_round(own_cpu), 0.25
    yield "the same with child processes, ms", *pair.a_round(cpu), 0.4
    yield "wall time for that round, ms", *pair.a_round(wall), 0.5
    yield "peak memory after 200 such rounds, MB", *pair.at_the_end(rss), 0.35
    pair = Pair(both, replace(LONG, command="env cat"), root, repeat)
    yield "own CPU, if the command may write, ms", *pair.a_round(own_cpu), 0.25
    yield "the same with child processes, ms", *pair.a_round(cpu), 0.4
    yield "wall time for that round, ms", *pair.a_round(wall), 0.5


def reads(both: list[Harness], root: Path, repeat: int) -> Iterator[Row]:
    yield "CPU for a round with a read, ms", *Pair(both, LONG, root, repeat).a_round(cpu), 0.2


def sessions(both: list[Harness], root: Path, _repeat: int) -> Iterator[Row]:
    with measure.model_server(MANY.delay) as url:
        ours = daemon.many_at_once(url, MANY.sessions, MANY.rounds)["peak RSS, MB"]
        theirs = rss(run_once(both[1], MANY, url, root, SECONDS))
    yield "peak memory for 100 live sessions, MB", ours, theirs, 2.0


PEERS: dict[str, Callable[[list[Harness], Path, int], Iterator[Row]]] = {
    "codex": commands,
    "pi": reads,
    "openai-agents": sessions,  # the lightest of the libraries
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peers", type=Path, help="the folder given to install_peers.sh")
    parser.add_argument("--repeat", type=int, default=3, help="200-round runs for each figure")
    parser.add_argument("--only", nargs="+", choices=PEERS, default=list(PEERS))
    args = parser.parse_args()
    measure.leave_the_network()
    measure.adopt_orphans()
    found = {h.name: h for h in known(args.peers.absolute(), Path(NODWYN)) if h.executable.exists()}
    if missing := [name for name in args.only if name not in found]:
        sys.exit(f"{missing[0]} is not in {args.peers}; run bench/install_peers.sh {args.peers}")
    print("| | peer | nodwyn | the peer | ratio | target | |\n|---|---|--:|--:|--:|--:|---|")
    # Not in /tmp, which both sandboxes treat specially.
    with tempfile.TemporaryDirectory(prefix="bench-", dir="/var/tmp") as folder:
        root = Path(folder).resolve()
        write_files(root / "files", LONG.rounds)
        for peer in args.only:
            both = [found[SUBJECT], found[peer]]
            for what, ours, theirs, target in PEERS[peer](both, root, args.repeat):
                verdict = "met" if ours / theirs <= target else "missed"
                figures = f"{ours:.1f}", f"{theirs:.1f}", f"{ours / theirs:.2f}"
                row(what, peer, *figures, target, verdict)


if __name__ == "__main__":
    main()
