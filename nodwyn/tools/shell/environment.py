"""A command's environment: the user's, less their secrets and what fits only the host."""

import re

from nodwyn.tools.sandbox import caches
from nodwyn.tools.sandbox.policy import View
from nodwyn.tools.sandbox.toolchains import MOVED_SETTINGS
from nodwyn.tools.secrets.variables import without_secrets
from nodwyn.tools.setting import ToolSetting

_OF_THE_HOST = re.compile(
    r"(XDG|DBUS|GNOME_KEYRING|NODWYN)_.*|SSH_AUTH_SOCK|GPG_AGENT_INFO|(WAYLAND_)?DISPLAY"
    r"|XAUTHORITY|TMUX|TMPDIR|CARGO_HOME"
)
_PROXY = re.compile(r"(?i)(https?|all|ftp|no)_proxy")
_NOBODY_IS_TYPING = {
    "TERM": "dumb",
    "NO_COLOR": "1",
    "PAGER": "cat",
    "GIT_PAGER": "cat",
    "EDITOR": "false",
    "VISUAL": "false",
    "GIT_EDITOR": "true",  # keeps git's own message, so that a rebase or merge can go on
    "GIT_TERMINAL_PROMPT": "0",
    "DEBIAN_FRONTEND": "noninteractive",
    "PYTHONUNBUFFERED": "1",
}


def environment(setting: ToolSetting, view: View | None) -> tuple[dict[str, str], list[str]]:
    """Also gives the names of what is withheld. With no `view`, the command is not sandboxed."""

    def is_allowed(name: str) -> bool:
        """A command that has the open network needs the password of the user's proxy."""
        return bool(_PROXY.fullmatch(name)) or setting.approvals.allows_variable(name)

    users = dict(setting.environment)
    if view:
        gated = not setting.config().sandbox.network
        users = {n: v for n, v in users.items() if not _is_of_the_host(n, v, view, gated)}
    env, withheld = without_secrets(users, setting.door.redactor, is_allowed)
    env |= _NOBODY_IS_TYPING
    if view:
        env |= {
            name: f"{view.home}/{place}" for name, place in MOVED_SETTINGS.items() if name in env
        }
        # Neither can link from its cache across mounts, and pnpm would start another store.
        env["UV_LINK_MODE"] = "copy"
        env["pnpm_config_store_dir"] = caches.pnpm_store(view.home, setting.environment)
        count = int(given) if (given := env.get("GIT_CONFIG_COUNT", "")).isdecimal() else 0
        for number, (key, value) in enumerate(view.git_settings.items(), count):
            env |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
            env["GIT_CONFIG_COUNT"] = str(number + 1)
    return env, withheld


def _is_of_the_host(name: str, value: str, view: View, gated: bool) -> bool:
    if name.lower() in caches.VARIABLES:  # its cache is mounted in the usual place
        return not view.mounts.is_writable(value)
    return bool(_OF_THE_HOST.fullmatch(name) or (gated and _PROXY.fullmatch(name)))
