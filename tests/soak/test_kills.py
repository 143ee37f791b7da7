import random
import time

import pytest
import trio

from tests.faults import test_interruptions
from tests.support import crashing
from tests.window.test_random_programs import play

BATCHES, KILLS = 20, 50


@pytest.mark.timeout(900)
@pytest.mark.parametrize("seed", range(BATCHES))
async def test_a_thousand_kills_lose_nothing(seed, home, server, configure, project, tmp_path):
    """Half land at an event, and half at a random moment. Those that come too late are redone."""
    crashing.set_up(home, server, configure)
    began, choose = time.monotonic(), random.Random(seed)
    events = len((await crashing.play(project)).events)
    milliseconds = int((time.monotonic() - began) * 1000)

    killed = tried = 0
    while killed < KILLS:
        deaths = [
            f"seq:{choose.randrange(3, events)}/{n}"
            if n % 2
            else f"ms:{choose.randrange(milliseconds)}/{n}"
            for n in range(tried, tried + KILLS - killed)
        ]
        tried += len(deaths)
        await trio.to_thread.run_sync(crashing.kill_runs, tmp_path, deaths)
        for death in deaths:
            folder = crashing.project_for(tmp_path, death)
            killed += await crashing.assert_recovers(home, server, folder)


@pytest.mark.parametrize("seed", range(1000, 1300))
async def test_many_more_random_programs(seed, agent, server, configure):
    await play(seed, agent, server, configure)


@pytest.mark.parametrize("seed", range(1000, 1300))
async def test_many_more_interruptions(seed, agent, server, configure, home):
    await test_interruptions.play(seed, agent, server, configure, home)
