"""The stored format. The fixture was written by the first release, and is never rewritten."""

import re
import shutil
from pathlib import Path

import pytest

from nodwyn.log import events as ev
from nodwyn.log.codec import DamagedLog, encode
from nodwyn.log.store import read_log
from tests.support.harness import of

STORED = Path(__file__).with_name("format-1")
(LOG,) = STORED.glob("*.jsonl")


def test_the_fixture_is_read_whole():
    events = read_log(LOG)
    assert len({type(event) for event in events}) == 28  # every kind that the release wrote
    assert [encode(event) for event in events] == LOG.read_bytes().split(b"\n")[:-1]


def test_a_stored_log_replays_lists_prints_and_resumes(cli, home, server, configure, project):
    shutil.copytree(STORED, home.sessions_dir)
    copy = home.sessions_dir / LOG.name
    copy.write_text(LOG.read_text().replace('"repo":"/project"', f'"repo":"{project}"'))
    count = len(of(read_log(LOG), ev.LlmReq))
    assert f"{count} of {count} requests match" in cli("replay", "--window", LOG.stem).stdout
    assert LOG.stem in cli("sessions").stdout
    assert "helper's answer" in cli("log", LOG.stem).stdout

    configure()
    server.script("still here")
    assert cli("run", "--resume", LOG.stem, "--model", "control", "hi").stdout == "still here\n"
    assert cli("replay", "--window", LOG.stem).returncode == 0
    copy.unlink()  # its strategy was that release's library, so it need not rerun alike


@pytest.mark.parametrize("field", ["ts", "bytes"])
def test_a_number_too_large_to_show_is_damage(tmp_path, field):
    copy = tmp_path / LOG.name
    copy.write_text(re.sub(rf'"{field}":[\d.]+', f'"{field}":{10**30}', LOG.read_text(), count=1))
    with pytest.raises(DamagedLog, match=rf"\.jsonl:\d+: .*{field}"):
        read_log(copy)


def test_an_unknown_kind_of_event_is_a_newer_releases_and_not_damage(tmp_path):
    copy, count = tmp_path / LOG.name, len(read_log(LOG))
    copy.write_bytes(LOG.read_bytes() + b'{"kind":"new.thing","seq":%d}\n' % (count + 1))
    with pytest.raises(DamagedLog, match=r"'new\.thing' was written by a newer nodwyn\. Upgrade"):
        read_log(copy)
