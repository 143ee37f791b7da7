"""What one attempt of `nodwyn compare` costs, with a scripted model that makes one edit."""

import sys

from scratch import ms, row, scratch

from tests.support.scripted import call

TASK = '[[task]]\nname = "{}"\nrepo = "repo"\nprompt = "Fix it."\ncheck = "grep -q right a.txt"\n'
TASKS = 10


def edit_once(request):
    if request.messages[-1]["role"] == "tool":
        return "Done."
    return call("fs-edit", path="a.txt", old="wrong", new="right")


row("attempts", "CPU each, children included", "peak memory")
for attempts in map(int, sys.argv[1:] or ["100", "1000"]):
    with scratch() as place:
        (place.project / "repo").mkdir()
        (place.project / "repo/a.txt").write_text("wrong\n")
        (place.project / "tasks.toml").write_text("".join(map(TASK.format, range(TASKS))))
        place.server.always(edit_once)
        usage = place.run("compare", "tasks.toml", "default", "--repeat", attempts // TASKS)
        assert usage.output.count(": passed") == attempts, usage.output[-2000:]
        row(attempts, ms(usage.cpu / attempts), f"{usage.rss_mb:.0f} MB")
