"""The user's environment, less its secrets."""

from collections.abc import Callable, Mapping

from nodwyn.egress.redact import Redactor
from nodwyn.tools.secrets.values import is_secret_setting, mask_urls

_NEVER_SECRET = ("PATH", "HOME", "PWD", "OLDPWD")


def without_secrets(
    environ: Mapping[str, str], redactor: Redactor, is_allowed: Callable[[str], bool]
) -> tuple[dict[str, str], list[str]]:
    """The variables to pass on, and the names of those that were left out or given a stand-in."""
    passed, withheld = {}, []
    for name, value in environ.items():
        if name.startswith("NODWYN_KEY_") or redactor.without_keys(value) != value:
            withheld.append(name)  # one of nodwyn's own keys, which nobody can allow
            continue
        masked = mask_urls(value, set())
        is_secret = is_secret_setting(name, value) or redactor.spans(masked)
        if (masked == value and not is_secret) or name in _NEVER_SECRET or is_allowed(name):
            passed[name] = value
            continue
        withheld.append(name)
        if not is_secret:
            passed[name] = masked
    return passed, withheld


def secrets_in(environ: Mapping[str, str]) -> set[str]:
    found: set[str] = set()
    for name, value in environ.items():
        if mask_urls(value, found) == value and is_secret_setting(name, value):
            found.add(value)
    return found
