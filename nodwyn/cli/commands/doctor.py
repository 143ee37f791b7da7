"""`nodwyn doctor`: say what is wrong with the set-up, and how to fix it."""

import argparse
import sys
from functools import partial

import trio

from nodwyn.cli.render.ansi import Style, painter
from nodwyn.cli.render.dialogue import print_json
from nodwyn.cli.setup.checks import CHECKS, Check, Finding, check_models
from nodwyn.errors import NodwynError
from nodwyn.services import Services, open_services
from nodwyn.text import printable

_STYLES: dict[str, Style] = {"ok": "green", "warn": "yellow", "fail": "red"}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "The exit status is 1 if anything fails; a warning leaves it 0."
    parser.add_argument("--ask", action="store_true", help="spend a few tokens to try each model")
    parser.add_argument("--json", action="store_true", help="print a JSON array")


async def main(args: argparse.Namespace) -> int:
    checks = CHECKS | {"models": partial(check_models, ask=args.ask)}
    by_topic: dict[str, list[Finding]] = {topic: [] for topic in CHECKS}
    async with open_services() as services, trio.open_nursery() as nursery:
        for topic, found in by_topic.items():
            nursery.start_soon(_examine, services, topic, checks[topic], found)
    findings = [finding for found in by_topic.values() for finding in found]
    if args.json:
        print_json(findings)
    else:
        paint = painter(sys.stdout)
        for finding in findings:
            status = paint(_STYLES[finding.status], finding.status.ljust(4))
            detail = printable(finding.detail).replace("\n", "\n" + " " * 19)
            print(f"{status}  {finding.topic:<11}  {detail}")
    return int(any(finding.status == "fail" for finding in findings))


async def _examine(services: Services, topic: str, check: Check, found: list[Finding]) -> None:
    try:
        found += await check(services)
    except* (NodwynError, OSError) as errors:
        found += [Finding("fail", str(error)) for error in errors.exceptions]
    for finding in found:
        finding.topic = finding.topic or topic
        finding.detail = services.door.redactor.redact(finding.detail)
