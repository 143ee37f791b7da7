"""One self-contained page, with no script: the plot, the grid of tasks, and each attempt."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from html import escape
from itertools import cycle
from pathlib import Path
from xml.etree.ElementTree import tostring

import leather  # type: ignore[import-untyped]

from nodwyn.cli.comparison.wording import HEADER, TABLE_NOTE, VERDICTS, conclusions, row
from nodwyn.cli.render.log_tree import Tree
from nodwyn.cli.render.summaries import choice_label, counted
from nodwyn.cli.render.tally import duration
from nodwyn.errors import NodwynError
from nodwyn.log.codec import reading
from nodwyn.log.store import log_path, read_log
from nodwyn.text import clip, printable
from nodwyn.workbench.compare.comparison import Comparison
from nodwyn.workbench.compare.results import Evidence, Result
from nodwyn.workbench.compare.scores import Difference, Score

# Limit on one attempt's transcript in the page of a comparison: its middle is left out.
MAX_TRANSCRIPT_BYTES = 256 * 2**10

_PLOT_SIZE = 760, 380
_COLUMNS = 110
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#333333")
_MARKS = {"passed": "✓", "failed": "✗"}
_DIFF_TAGS = {"+": "ins", "-": "del"}
_HEAD = """<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>nodwyn compare</title>
<style>
:root { color-scheme: light dark }
body { font: 15px/1.5 system-ui, sans-serif; max-width: 62rem; margin: 2rem auto; padding: 0 1rem }
table { border-collapse: collapse; display: block; overflow-x: auto }
th, td { padding: .25rem .75rem; border-bottom: 1px solid #8884; text-align: right }
tr > :first-child { text-align: left; padding-left: 0 }
td a { text-decoration: none; padding: .25rem; font-weight: bold }
svg { max-width: 760px; display: block; margin: 1rem 0 }
pre { font-size: 13px; white-space: pre-wrap; overflow-wrap: anywhere; background: #8881;
      padding: .75rem }
section { border-top: 1px solid #8884 } section:target { background: #8881 }
summary { cursor: pointer } ins, del { text-decoration: none }
.passed, ins { color: #1a8f4c } .failed, del { color: #d6423a } .server, .setup { color: #b07d00 }
</style>
"""


def page(
    comparison: Comparison, scores: list[Score], differences: list[Difference], sessions: Path
) -> Iterator[str]:
    """In pieces, so that only one attempt is in memory at a time."""
    plan, results = comparison.plan, comparison.results()
    yield _HEAD
    yield f"<h1>{_text(' · '.join(plan.strategies))}</h1>"
    yield f"<p>{counted(len(plan.tasks), 'task')} on {_text(choice_label(comparison.model))}: "
    yield f"{len(results)} of {counted(comparison.size, 'attempt')} made.</p>"
    yield from _table(HEADER, (map(_text, row(score)) for score in scores))
    for sentence in (TABLE_NOTE, *conclusions(differences, results)):
        yield f"<p>{_text(sentence)}</p>"
    yield _plot(scores)
    yield "<h2>Tasks</h2>"
    yield from _grid(comparison, results)
    yield "<h2>Attempts</h2>"
    for number, result in enumerate(results):
        yield from _attempt(number, result, comparison.ledger.evidence(result), sessions)


def _plot(scores: list[Score]) -> str:
    """Against cost where every strategy has one, and otherwise against time."""
    scores = [score for score in scores if score.scored]
    if not scores:
        return ""
    by_cost = all(score.cost for score in scores)
    means = [((score.cost or 0) if by_cost else score.seconds) / score.scored for score in scores]
    chart = leather.Chart("Pass rate, with its 95% interval")
    chart.add_x_scale(0, float(f"{max(means) * 1.25:.2g}") or 1)
    chart.add_y_scale(0, 100)
    unit = "dollars" if by_cost else "seconds"
    chart.add_x_axis(
        name=f"{unit} an attempt", tick_formatter=lambda tick, *_: f"{float(tick):.3g}"
    )
    chart.add_y_axis(ticks=[0, 25, 50, 75, 100], tick_formatter=lambda tick, *_: f"{tick}%")
    for score, mean, colour in zip(scores, means, cycle(_COLOURS)):
        assert score.rate is not None and score.interval
        bar = leather.Line(stroke_color=colour)
        bar.legend_to_svg = lambda *_: []  # the dot has the strategy's entry
        chart.add_series(leather.Series([(mean, 100 * end) for end in score.interval]), bar)
        dot = [(mean, 100 * score.rate)]
        chart.add_dots(dot, name=printable(score.name), fill_color=colour, radius=6)
    drawing = tostring(chart.to_svg_group(*_PLOT_SIZE), encoding="unicode")
    label = f"Pass rate against {unit}; the table above has the figures"
    return '<svg viewBox="0 0 {} {}" role="img" aria-label="{}">{}</svg>'.format(
        *_PLOT_SIZE, label, drawing
    )


def _grid(comparison: Comparison, results: list[Result]) -> Iterator[str]:
    cells: defaultdict[tuple[str, str], str] = defaultdict(str)
    for number, result in enumerate(results):
        verdict = result.verdict
        link = f'<a href="#a{number}" class="{verdict}" title="{VERDICTS[verdict]}">'
        cells[result.task, result.strategy] += f"{link}{_MARKS.get(verdict, '?')}</a>"
    names = comparison.plan.strategies
    rows = (
        [_text(task.name), *(cells[task.name, name] for name in names)]
        for task in comparison.plan.tasks
    )
    return _table(["TASK", *names], rows)


def _attempt(number: int, result: Result, evidence: Evidence, sessions: Path) -> Iterator[str]:
    title = _text(f"{result.task} · {result.strategy}")
    yield f'<section id="a{number}"><h3>{title}</h3><p>'
    yield f'<span class="{result.verdict}">{VERDICTS[result.verdict]}</span>'
    if result.session:
        requests = counted(result.requests, "request")
        yield f" · {duration(result.seconds)} · {requests} · session {_text(result.session)}"
    yield f"</p><pre>{_text(result.error)}</pre>" if result.error else "</p>"
    if result.session:
        parts = {
            "Transcript": _text(_transcript(log_path(sessions, result.session))),
            "Diff": "".join(map(_diff_line, evidence.diff.splitlines(True))) or "No changes.",
            "Check": _text(evidence.check),
        }
        for name, content in parts.items():
            yield f"<details><summary>{name}</summary><pre>{content}</pre></details>"
    yield "</section>\n"


def _transcript(log: Path) -> str:
    tree = Tree(lambda _, text: text, _COLUMNS, full=True)
    try:
        with reading(read_log(log)) as in_order:
            for event in in_order:
                tree.add(event)
    except NodwynError as error:
        return str(error)
    return clip("\n".join(tree.lines()), MAX_TRANSCRIPT_BYTES)


def _diff_line(line: str) -> str:
    tag = _DIFF_TAGS.get(line[0])
    return f"<{tag}>{_text(line)}</{tag}>" if tag else _text(line)


def _table(header: Iterable[str], rows: Iterable[Iterable[str]]) -> Iterator[str]:
    """The rows' cells are HTML."""
    yield f"<table><tr>{''.join(f'<th>{_text(name)}</th>' for name in header)}</tr>"
    for cells in rows:
        yield f"<tr>{''.join(f'<td>{cell}</td>' for cell in cells)}</tr>\n"
    yield "</table>"


def _text(text: str) -> str:
    return escape(printable(text))
