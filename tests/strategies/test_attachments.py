"""A strategy that narrows hands on the files that came with the task, and never an image."""

import pytest

from tests.support.scripted import call

PNG = b"\x89PNG\r\n\x1a\n" + bytes(20)
SPEC = "".join(f"Rule {number}. " for number in range(400))


@pytest.fixture
def other(models, server, project):
    models(control={"vision": True}, other={"labels": ["worker", "reviewer", "candidate"]})
    (project / "spec.txt").write_text(SPEC)
    (project / "shot.png").write_bytes(PNG)
    server.always("APPROVED")


@pytest.mark.parametrize("strategy", ["route", "review", "best-of-n"])
def test_the_other_model_gets_the_text_and_is_told_of_the_image(cli, other, sent, strategy):
    done = cli("run", "--strategy", strategy, "--attach", "spec.txt", "--attach", "shot.png", "go")
    assert done.returncode == 0, done.stderr
    assert sent("other")
    for body in sent("other"):
        assert body.count(SPEC) == 1 and "image_url" not in body
        assert "shot.png] It cannot be shown to you" in body
    assert ("not shown the images" in done.stderr) == (strategy == "route")


def test_a_later_task_is_not_given_an_earlier_ones_file(cli, other, sent):
    cli("run", "--strategy", "route", "--attach", "spec.txt", "go")
    cli("run", "--resume", "last", "--strategy", "route", "next")
    assert ["Rule 1." in body for body in sent("other")] == [True, False]


def test_the_planner_and_each_try_under_until_get_the_whole_file(cli, other, server, sent):
    server.script("Done?", call("fs-write", path="made", content=""), "Done.", model="other")
    flags = ["--strategy", "route", "--attach", "spec.txt", "--no-sandbox", "--yes"]
    assert cli("run", *flags, "--until", "cat made", "/plan go").stdout == "Done.\n"
    assert [body.count(SPEC) for body in [*sent("scripted"), *sent("other")]] == [1] * 5
