"""Measure the web console in Chromium, against a scripted model: a long task, and a long reply.

python bench/console.py
"""

import shutil
import time
from statistics import median

from scratch import ms, row, scratch

from nodwyn.config.paths import Paths
from tests.support.console import Console, chromium
from tests.support.scripted import call, delta, raw, reply, sse

EVENTS = 10_000
TOKENS = 100_000
TOKENS_PER_SECOND = 10_000  # far faster than any model, so that the page is always at work
TOKENS_PER_CHUNK = 100

PARAGRAPH = "The **cache** keeps `get_item` results, so [this](https://example.com) holds. " * 4
REPLIES = {
    "mixed Markdown": f"## Part\n\n{PARAGRAPH}\n\n- one\n- two\n\n```py\nx = f(1)\ny = x\n```\n\n",
    "one code block": "    total = total + price * count  # keep a running sum\n",
    "one table": "| cache | 12 | keeps the results of `get_item` |\n",
    "one line": "word after word, ",
}
OPENINGS = {"one code block": "```py\n", "one table": "| a | b | c |\n|---|---|---|\n"}

# The gaps between frames are how long a key press or a scroll would have had to wait.
WATCH_FRAMES = """() => {
  window.gaps = [];
  let last = performance.now();
  const tick = () => {
    const now = performance.now();
    gaps.push(now - last);
    last = now;
    requestAnimationFrame(tick);
  };
  requestAnimationFrame(tick);
}"""
PAINTED = "new Promise((done) => requestAnimationFrame(() => setTimeout(done)))"


def await_turns(page, count=1):
    ended = "(count) => document.querySelectorAll('.turn-end').length >= count"
    page.wait_for_function(ended, arg=count, polling=20, timeout=300_000)
    page.evaluate(PAINTED)


def timed(action):
    began = time.monotonic()
    action()
    return time.monotonic() - began


def long_task(place):
    """Record a real session of five events a round, compactions included."""
    (place.project / "a.txt").write_text("a line of the file\n" * 10)
    rounds = iter(range(EVENTS // 5))

    def step(request):
        place.server.requests.clear()
        place.server.all_requests.clear()
        number = next(rounds, None) if request.tool_names else None
        if number is None:
            return "That is all."
        return reply(f"Step **{number}**.", [call("fs-read", path="a.txt", limit=number + 1)])

    place.configure(context=32768)
    place.server.always(step)
    place.run("run", "--yes", "Read it many times")
    return place.latest_log()


def measure_long_task(page, console, log):
    def open_it():
        page.goto(f"{console.origin}/#/task/{log.stem}")
        await_turns(page)

    def leave():
        page.goto(f"{console.origin}/#/")
        page.wait_for_selector(".blank")

    def earlier():
        page.evaluate(f"document.querySelector('.earlier').click(), {PAINTED}")

    def inspect():
        page.evaluate("[...document.querySelectorAll('.reply > button')].at(-1).click()")
        page.wait_for_function("() => document.querySelector('.verdict')", polling=20)

    count = len(log.read_bytes().splitlines())
    row(f"open a task of {count:,} events", ms(median((leave(), timed(open_it))[1] for _ in "123")))
    row("show 240 earlier rows of it", ms(median(timed(earlier) for _ in "123")))
    row("show what the model saw at its end", ms(timed(inspect)))
    page.keyboard.press("Escape")


def measure_stream(page, console, place, name):
    size = 4 * TOKENS
    text = (OPENINGS.get(name, "") + REPLIES[name] * (size // len(REPLIES[name]) + 1))[:size]
    sent = []

    def chunks():
        for start in range(0, size, 4 * TOKENS_PER_CHUNK):
            starts = range(start, start + 4 * TOKENS_PER_CHUNK, 4)
            yield "".join(sse(*(delta(content=text[at : at + 4]) for at in starts)))
            yield TOKENS_PER_CHUNK / TOKENS_PER_SECOND
        sent.append(time.monotonic())
        yield from sse(delta("stop"), "[DONE]")

    place.server.script(raw(chunks()))
    task = console.call("session.open", repo=str(place.project))["id"]
    page.goto(f"{console.origin}/#/task/{task}")
    page.reload()
    page.get_by_label("Message").fill("Write at length")
    page.evaluate(WATCH_FRAMES)
    page.keyboard.press("Enter")
    await_turns(page)
    behind = time.monotonic() - sent[0]
    gaps = sorted(gap / 1000 for gap in page.evaluate("gaps"))
    shown = page.evaluate("document.querySelector('.reply .prose').textContent.length")
    if shown < size / 2:
        raise SystemExit(f"only {shown} characters of the reply are on the page")
    row(name, ms(median(gaps)), ms(gaps[len(gaps) * 99 // 100]), ms(gaps[-1]), ms(behind))


def main():
    with scratch() as place:
        log = long_task(place)
        place.configure()
        with (
            Console(Paths.under(place.home), env=place.env) as console,
            chromium(shutil.which("chromium")) as browser,
        ):
            page = browser.new_page(viewport={"width": 1280, "height": 800})
            page.goto(console.link)
            page.wait_for_selector(".blank")
            row("console", "time")
            row("---", "---")
            measure_long_task(page, console, log)
            print()
            row(
                f"streaming {TOKENS:,} tokens",
                "median frame",
                "99th",
                "longest",
                "last token shown",
            )
            row(*["---"] * 5)
            for name in REPLIES:
                measure_stream(page, console, place, name)


if __name__ == "__main__":
    main()
