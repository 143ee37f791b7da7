import pytest

from nodwyn.egress.retry import delay_before
from nodwyn.errors import ModelError


@pytest.mark.parametrize(("kind", "retries"), [("server", 5), ("unreachable", 3), ("slip", 2)])
def test_waits_grow_and_end(kind, retries):
    delays = [delay_before(n, ModelError("", kind=kind, retryable=True)) for n in range(1, 9)]
    assert delays[retries:] == [None] * (8 - retries)
    assert delays[:retries] == sorted(delays[:retries])
    assert delays[retries - 1] <= 60


@pytest.mark.parametrize("asked", [None, 1, 30])
@pytest.mark.parametrize(
    ("kind", "status"), [("server", 529), ("server", 503), ("rate-limit", 429)]
)
def test_an_overload_is_waited_out_for_minutes_but_not_for_ever(kind, status, asked):
    error = ModelError("", kind=kind, retryable=True, retry_after=asked, status=status)
    delays = [delay for n in range(1, 99) if (delay := delay_before(n, error)) is not None]
    assert 8 * 60 < sum(delays) < 15 * 60 and max(delays) <= 60


@pytest.mark.parametrize(("asked", "delay"), [(1, 1), (300, 300), (-5, 0), (1382400, None)])
def test_the_servers_own_wait_is_obeyed_up_to_five_minutes(asked, delay):
    assert delay_before(1, ModelError("", retryable=True, retry_after=asked)) == delay


def test_a_permanent_error_is_not_retried():
    assert delay_before(1, ModelError("", kind="auth", retry_after=1)) is None
