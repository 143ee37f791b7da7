"""The table and the sentences that the terminal and the page share."""

from nodwyn.cli.render.summaries import counted, dollars, one_line, short_number
from nodwyn.cli.render.tally import duration
from nodwyn.workbench.compare.results import Result
from nodwyn.workbench.compare.scores import Difference, Score

HEADER = ("STRATEGY", "PASSED", "RATE", "95% INTERVAL", "TOKENS", "COST", "TIME", "REQUESTS")
TABLE_NOTE = "Tokens, cost, time and requests are means of one attempt."
VERDICTS = {
    "passed": "passed",
    "failed": "failed",
    "server": "not scored: the server failed",
    "setup": "not scored: it could not be set up",
}


def row(score: Score) -> tuple[str, ...]:
    passed = f"{score.passed}/{score.scored}"
    if score.rate is None or score.interval is None:
        return score.name, passed, *"-" * (len(HEADER) - 2)
    return (
        score.name,
        passed,
        f"{score.rate:.0%}",
        "{:.0%} to {:.0%}".format(*score.interval),
        short_number((score.prompt_tokens + score.output_tokens) // score.scored),
        "-" if score.cost is None else dollars(score.cost / score.scored),
        duration(score.seconds / score.scored),
        f"{score.requests / score.scored:.1f}",
    )


def conclusions(differences: list[Difference], results: list[Result]) -> list[str]:
    sentences = [_conclusion(difference) for difference in differences]
    for verdict, why in (("server", "the server failed"), ("setup", "they could not be set up")):
        if lost := [result for result in results if result.verdict == verdict]:
            first = f"{lost[0].task}: {one_line(lost[0].error or '', 300)}"
            sentences.append(f"Not scored, as {why}: {counted(len(lost), 'attempt')}. {first}")
    return sentences


def _conclusion(pair: Difference) -> str:
    if not (pair.wins or pair.losses):
        return (
            f"{pair.ahead} and {pair.behind} did equally well on each of "
            f"{counted(pair.tasks, 'task')}, so any difference is within the noise."
        )
    facts = (
        f"{pair.ahead} did better than {pair.behind} on {counted(pair.wins, 'task')} "
        f"of {pair.tasks}, and worse on {pair.losses} ({pair.difference * 100:+.0f} points)."
    )
    verdict = "is unlikely to be chance" if pair.significant else "is within the noise"
    return f"{facts} That {verdict} ({'p < 0.001' if pair.p < 0.001 else f'p = {pair.p:.2g}'})."
