"""The user's environment, less its secrets."""

from collections.abc import Callable, Mapping
from functools import lru_cache

from nodwyn.egress.redact import Redactor
from nodwyn.tools.secrets.values import is_secret_setting, mask_urls

_NEVER_SECRET = ("PATH", "HOME", "PWD", "OLDPWD")


def without_secrets(
    environ: Mapping[str, str], redactor: Redactor, is_allowed: Callable[[str], bool]
) -> tuple[dict[str, str], list[str]]:
    """The variables to pass on, and the names of those that were left out or given a stand-in."""
    passed, withheld = {}, []
    for name, value in environ.items():
        has_a_key, masked = _examined(name, value, redactor, redactor.version)
        if has_a_key:  # one of nodwyn's own, which nobody can allow
            withheld.append(name)
        elif masked == value or name in _NEVER_SECRET or is_allowed(name):
            passed[name] = value
        else:
            withheld.append(name)
            if masked is not None:
                passed[name] = masked
    return passed, withheld


@lru_cache(maxsize=1024)  # every command brings the same variables
def _examined(name: str, value: str, redactor: Redactor, _version: int) -> tuple[bool, str | None]:
    """Whether it holds a key; and its value with stand-ins, or None if it is secret as a whole."""
    has_a_key = name.startswith("NODWYN_KEY_") or redactor.without_keys(value) != value
    masked = mask_urls(value, set())
    return has_a_key, None if is_secret_setting(name, value) or redactor.spans(masked) else masked


def secrets_in(environ: Mapping[str, str]) -> set[str]:
    found: set[str] = set()
    for name, value in environ.items():
        if mask_urls(value, found) == value and is_secret_setting(name, value):
            found.add(value)
    return found
