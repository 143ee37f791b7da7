import json
import os
import sys

import pytest

from nodwyn.cli.setup.checks import CHECKS

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="bubblewrap is Linux's")


def advice(cli):
    (finding,) = (f for f in json.loads(cli("doctor", "--json").stdout) if f["topic"] == "sandbox")
    return finding["detail"]


async def test_doctor_says_to_install_a_missing_bubblewrap(monkeypatch):
    monkeypatch.setenv("PATH", "")
    monkeypatch.setattr(os, "defpath", "")
    (finding,) = await CHECKS["sandbox"](None)
    assert "apt install bubblewrap" in finding.detail


def test_doctor_does_not_say_to_install_a_blocked_one(cli, tmp_path, monkeypatch):
    (folder := tmp_path / "bin").mkdir()
    monkeypatch.setenv("PATH", str(folder))
    stand_in = "#!/bin/sh\necho 'bwrap: setting up uid map: Permission denied' >&2; exit 1\n"
    (folder / "bwrap").write_text(stand_in)
    (folder / "bwrap").chmod(0o755)
    blocked = advice(cli)
    assert "uid map" in blocked and "namespace" in blocked and "apt install" not in blocked
