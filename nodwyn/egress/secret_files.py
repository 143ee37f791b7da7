"""Which files hold secrets: the one definition, for file tools, commands and checkpoints."""

import os
import re
import stat

# Only this much of a file is read to tell whether it holds a secret.
_HEAD_BYTES = 1 << 20

_TEMPLATE = r"(?!.*[._-](example|sample|template|dist|pub)(\.\w+)?$)"
_BY_NAME = (
    r"\.env([._-].*)?|.*\.env|\.envrc|\.flaskenv|\.dev\.vars(\..*)?|.*\.tfvars(\.json)?"
    r"|.*\.tfstate(\.backup)?|id_(rsa|dsa|ecdsa|ed25519)(?!.*\.(py|[jt]s|go|rs|[ch])$).*"
    r"|.*\.(p12|pfx|ppk|jks|keystore|kdbx)|[._]netrc|\.pgpass|\.my\.cnf|\.pypirc|\.htpasswd"
    r"|\.git-credentials|\.vault-token|\.s3cfg|kubeconfig|master\.key"
    r"|\.?(credentials|secrets?)\.(json|toml|ya?ml|ini|properties)|\.?credentials|\.secrets?"
    r"|(client_secret|service[_-]?account).*\.json"
)
# These are as often a public certificate, or a registry's address, so their content decides.
_BY_CONTENT = r".*\.(pem|key)|\.npmrc|\.yarnrc(\.yml)?|pip\.conf|\.?auth\.(json|toml)"
_NAME = re.compile(f"{_TEMPLATE}(?:(?P<sure>{_BY_NAME})|{_BY_CONTENT})", re.IGNORECASE | re.DOTALL)
_PUBLIC = re.compile(rb"-----BEGIN [A-Z0-9 ]*(CERTIFICATE|PUBLIC KEY|PARAMETERS|CRL)")
_CREDENTIAL = re.compile(
    rb"""(?i)(_auth|token|password|ident|oauth)["']?\s*[=:]\s*["']?[^\s$"']|://[^/\s$]+@"""
)


def may_hold_secrets(name: str) -> bool:
    """By a file's last name alone, and so cheap enough for every name in a walk."""
    return _NAME.fullmatch(name) is not None


def is_secrets_file(path: str) -> bool:
    """Reads the file only if its name leaves that open. One that cannot be read counts."""
    named = _NAME.fullmatch(path.rpartition("/")[2])
    if named is None or named["sure"]:
        return named is not None
    try:
        if not stat.S_ISREG(os.stat(path).st_mode):  # noqa: PTH116
            return False
        with open(path, "rb") as file:  # noqa: PTH123
            head = file.read(_HEAD_BYTES)
    except OSError as error:
        return not isinstance(error, FileNotFoundError) or _is_key(path)
    if _is_key(path):
        return b"PRIVATE KEY" in head or not _PUBLIC.search(head)
    return _CREDENTIAL.search(head) is not None


def _is_key(path: str) -> bool:
    return path.lower().endswith((".pem", ".key"))
