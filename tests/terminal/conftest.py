import pytest

from tests.support.terminal import Terminal


@pytest.fixture
def terminal(home, project):
    """Start nodwyn on a pseudo-terminal, with these arguments."""
    started = []

    def start(*args, **options):
        started.append(Terminal(*args, cwd=project, **options))
        return started[-1]

    yield start
    for each in started:
        each.close()


@pytest.fixture
def chat(terminal, home, configure):
    """A chat that is ready for its first key."""

    def start(*args, **options):
        if not home.config_file.exists():
            configure()
        opened = terminal(*args, **options)
        opened.see("›", "% of")
        return opened

    return start


@pytest.fixture
def logged(home):
    """The events of a kind, from the one session that there is."""

    def read(kind):
        from nodwyn.log.store import read_log

        (file,) = home.sessions_dir.glob("*.jsonl")
        return [event for event in read_log(file) if isinstance(event, kind)]

    return read
