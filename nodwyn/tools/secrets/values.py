"""Telling a secret from an ordinary setting, by its name and its value."""

import re
from urllib.parse import unquote

STAND_IN = "withheld-by-nodwyn"

_SECRET_NAME = re.compile(
    r"SECRET|PASSW(OR)?D|PASSPHRASE|CREDENTIAL|ACCESS_?KEY|AUTHORIZATION"
    r"|(API|PRIVATE|SIGNING|ENCRYPTION|MASTER|LICENSE|AUTH|APP)_?KEY|TOKENS?$"
    r"|(^|_)(PASS|PW|PAT|AUTH|SALT|COOKIE|PIN)$|_PWD$",
    re.IGNORECASE,
)
# DB_PASSWORD_FILE, PASSWORD_MIN_LENGTH and MAX_TOKENS are about a secret, and hold none.
_ABOUT_A_SECRET = re.compile(
    r"_(FILE|PATH|DIR|NAME|LENGTH|TTL|TYPE|BACKEND|ENABLED)$|(^|_)(MAX|MIN|NUM)_", re.IGNORECASE
)
_SWITCH = re.compile(r"(?i)|true|false|yes|no|on|off|none|null|\d")
_WORDS = re.compile(r"[a-z_.,-]{1,24}|[A-Z_]{1,24}|\d{1,6}")
# A password, or a token that stands where the user's name would. `git@` is only a name.
_IN_A_URL = re.compile(
    r"(://[^\s/:@]{0,256}:)([^\s/\"']{1,512})(?=@)|(://)([\w%.~+=-]{16,512})(?=@)"
    r"|([?&;](?i:password|pwd|token|access_token|api_?key|secret|sig)=)([^\s&;\"']{1,512})"
)


def is_secret_setting(name: str, value: str) -> bool:
    """Whether the name says that the whole value is a secret."""
    name = re.sub(r"[.:/ -]", "_", name)
    if _SWITCH.fullmatch(value) or _ABOUT_A_SECRET.search(name):
        return False
    if name.upper().endswith("TOKENS") and value.isdigit():
        return False
    if name.upper().endswith(("_KEY", "_KEYS")) and not _WORDS.fullmatch(value):
        return True  # STRIPE_KEY, but not SORT_KEY=name
    return _SECRET_NAME.search(name) is not None


def is_distinctive(value: str) -> bool:
    """Whether it can be told from ordinary text, as the password "postgres" cannot."""
    if len(value) < 8 or value.startswith(("$", "/", "./", "~/")) or STAND_IN in value:
        return False
    mixed = re.search(r"[A-Za-z].*\d|\d.*[A-Za-z]|[a-z].*[A-Z]|[A-Z]{2}[a-z]", value[:200])
    return bool(mixed) or len(value) >= 16


def mask_urls(text: str, found: set[str]) -> str:
    """With a stand-in for each password in a URL. The passwords are added to `found`."""

    def mask(match: re.Match[str]) -> str:
        before, secret = (group for group in match.groups() if group is not None)
        if secret.startswith("$"):  # the name of a variable
            return match[0]
        found.update((secret, unquote(secret)))
        return before + STAND_IN

    return _IN_A_URL.sub(mask, text) if "://" in text else text
