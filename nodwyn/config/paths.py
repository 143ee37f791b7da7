"""Where nodwyn keeps things. Nothing here creates a folder: whoever writes does."""

import os
from pathlib import Path

from msgspec import Struct


def expand_user(path: Path | str) -> Path:
    """Unlike pathlib's, it leaves `~name` as it is if there is no such user."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def real_path(path: Path | str) -> Path:
    """Of a path that a person gave. Unlike `Path.resolve`, it does not raise on a loop of links."""
    return Path(os.path.realpath(expand_user(path)))


class Paths(Struct, frozen=True):
    config_dir: Path
    data_dir: Path
    runtime_dir: Path
    cache_dir: Path

    @classmethod
    def find(cls) -> "Paths":
        if home := os.environ.get("NODWYN_HOME"):
            return cls.under(Path(home))
        import warnings

        from platformdirs import PlatformDirs

        folders = PlatformDirs("nodwyn", appauthor=False)
        # Without a login session the platform's fallback is a guessable name in a shared /tmp.
        with warnings.catch_warnings(action="ignore"):
            has_runtime = os.environ.get("XDG_RUNTIME_DIR")
            runtime = folders.user_runtime_path if has_runtime else folders.user_data_path
        return cls(
            folders.user_config_path, folders.user_data_path, runtime, folders.user_cache_path
        )

    @classmethod
    def under(cls, folder: Path) -> "Paths":
        home = expand_user(folder).absolute()
        return cls(home, home, home, home / "cache")

    @property
    def config_file(self) -> Path:
        return self.config_dir / "config.toml"

    @property
    def bindings_file(self) -> Path:
        return self.config_dir / "bindings.toml"

    @property
    def init_file(self) -> Path:
        return self.config_dir / "init.scm"

    @property
    def sessions_dir(self) -> Path:
        return self.data_dir / "sessions"

    @property
    def trust_dir(self) -> Path:
        return self.data_dir / "trusted"

    @property
    def stored_keys_file(self) -> Path:
        """The names of the classes that have a key in the keychain, which cannot be listed."""
        return self.data_dir / "stored-key-names"

    @property
    def socket(self) -> Path:
        return self.runtime_dir / "daemon.sock"

    @property
    def console_ports_file(self) -> Path:
        """The ports of the console while it is served, which commands must never reach."""
        return self.runtime_dir / "console-ports"

    @property
    def own_folders(self) -> tuple[Path, ...]:
        """What tools must never reach, with links resolved."""
        folders = (self.config_dir, self.data_dir, self.runtime_dir, self.cache_dir)
        return tuple(dict.fromkeys(folder.resolve() for folder in folders))
