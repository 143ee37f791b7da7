"""A file's text with stand-ins for its secrets, in a form that its readers still accept.

In a secrets file, whatever is not plainly ordinary is replaced: a mistake then costs a stand-in
and never a secret. Each function adds the values that surely are secrets to `found`.
"""

import json
import re
from contextlib import suppress

from nodwyn.tools.secrets.values import STAND_IN, is_distinctive, is_secret_setting, mask_urls

# NAME=value as in .env, TOML and INI, or NAME: value as in YAML; also one that is commented out.
_SETTING = re.compile(
    r"""(?P<lead>(?P<indent>[ \t]*)(?:[#;][ \t]*)?(?:export[ \t]+|-[ \t]+)?
        (?P<name>"[^"\n]{1,200}"|[\w./@-]{1,200}(?::[\w-]+)?)[ \t]*(?:=(?!=)|:(?=\s|\Z))[ \t]*)
    (?:(?P<quote>"{3}|'{3}|["'`])(?P<quoted>(?s:\\.|[^\\]){0,16384}?)(?P=quote)
       (?=[ \t]*(?:[,#\n]|\Z))[^\n]*
      |[|>][-+]?[ \t]*(?P<block>(?:\n(?P=indent)[ \t]+[^\n]*|\n(?=\n))+)
      |(?P<plain>[^\n]*))""",
    re.VERBOSE,
)
_ANY_LINE = re.compile(rf"^(?:{_SETTING.pattern}|[^\n]+)", re.VERBOSE | re.MULTILINE)
_STRUCTURE = re.compile(r"""\s*(\[+[\w .":/-]{1,100}\]+|[{}\[\],]*|---)\s*""")
_PEM = re.compile(r"(?s)(-----BEGIN [A-Z0-9 ]+-----)(.*?)(?=-----END |\Z)")
_ORDINARY_NAME = re.compile(
    r"(?i)(^|[_.-])(hosts?|hostname|origins|port|name|user(name)?|env|environment|mode|level|region|dir|path"
    r"|file|domain|database|db|locale|lang|tz|timezone|timeout|version|driver|model|type|registry"
    r"|module|bucket|email|title|connection)$"
)
_ORDINARY_VALUE = re.compile(
    r".{0,7}|[\d.:]{1,15}|development|production|localhost(:\d+)?|\$\{?\w+\}?|[.~]?/[a-z._/-]+"
)
_PLAIN_URL = re.compile(
    rf"[\w+:]+://([\w.-]*(:({STAND_IN}|\$\{{?\w+\}}?))?@)?[\w.:\[\]${{}}-]*"
    rf"([/?&=]({STAND_IN}|[a-z_.-]{{0,30}}\d{{0,4}}|\$\{{?\w+\}}?))*"
)
# In settings that are otherwise shown as they are, such as git's.
_CREDENTIAL = re.compile(
    r"(?i)((?:password|pass|token|secret|_auth)[ \t]*=[ \t]*\"?|authorization:[ \t]*(?:\w+[ \t]+)?)"
    r"([^\s\";$][^\s\";]*)"
)


def mask_secrets_file(data: bytes, found: set[str]) -> bytes:
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError:
        text = data.decode("latin-1")
    if "\0" in text:
        return f"{STAND_IN}\n".encode()
    if text.lstrip().startswith(("{", "[")):
        with suppress(ValueError, RecursionError):
            return json.dumps(_mask_json("", json.loads(text), found), indent=2).encode() + b"\n"
    text = _PEM.sub(lambda match: _mask_pem(match, found), re.sub(r"\r\n?", "\n", text))
    return _ANY_LINE.sub(lambda match: _mask_line(match, found), text).encode()


def mask_settings(text: str, found: set[str]) -> str:
    """For a program's settings, where only passwords and tokens are secret."""

    def mask(match: re.Match[str]) -> str:
        if match[2] == STAND_IN or not is_secret_setting("password", match[2]):
            return match[0]
        found.add(match[2])
        return match[1] + STAND_IN

    return _CREDENTIAL.sub(mask, mask_urls(text, found))


def _mask_pem(match: re.Match[str], found: set[str]) -> str:
    found.update(line for line in match[2].split() if len(line) >= 40)
    return f"{match[1]}\n{STAND_IN}\n"


def _mask_json(name: str, value: object, found: set[str]) -> object:
    if isinstance(value, dict):
        return {key: _mask_json(key, inner, found) for key, inner in value.items()}
    if isinstance(value, list):
        return [_mask_json(name, inner, found) for inner in value]
    masked = _mask_value(name, str(value), found)
    return value if masked == str(value) else masked


def _mask_line(match: re.Match[str], found: set[str]) -> str:
    line = match[0]
    if match["lead"] is None:
        if _STRUCTURE.fullmatch(line) or line.startswith("-----"):
            return line
        if line.lstrip().startswith(("#", ";")):
            return "#"  # a comment may hold an old password
        # A token on its own, or a line of .netrc, .pgpass, .htpasswd or .git-credentials
        if mask_urls(line, found) == line:
            found.update(re.findall(r"password\s+(\S+)", line))
            found.update(re.findall(r"^\s*(?:\S*:)?([^\s:]+)\s*$", line))
        return STAND_IN
    name, quote = match["name"].strip('"'), match["quote"] or ""
    if match["block"] is not None:
        found.update(match["block"].split())
        return match["lead"] + STAND_IN
    value = match["quoted"] if quote else re.sub(r"(^|\s+)#.*", "", match["plain"]).strip()
    if not value and not name.isupper() and re.search(r"\d.*[A-Z]|[A-Z].*\d", name):
        return STAND_IN  # not a name, but the end of something in base64
    masked = _mask_value(name, value, found)
    if not quote and masked == STAND_IN and value.startswith(("[", "{")):
        quote = '"'  # an inline list or table, where a bare word would not parse
    return match["lead"] + quote + masked + quote


def _mask_value(name: str, value: str, found: set[str]) -> str:
    masked = mask_urls(value, found)
    if is_secret_setting(name, value):
        found.add(value)
        return STAND_IN
    if "://" in value:
        return masked if _PLAIN_URL.fullmatch(masked) else STAND_IN
    looks_random = is_distinctive(value) and bool(re.search(r"[A-Za-z0-9+/]{11}", value))
    is_ordinary = all(_ORDINARY_VALUE.fullmatch(item.strip()) for item in value.split(",", 20))
    if is_ordinary or (_ORDINARY_NAME.search(name) and len(value) < 100):
        return value
    if looks_random:
        found.add(value)
    return STAND_IN
