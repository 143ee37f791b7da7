"""What lasts from one command to the next, in the project or in one workspace."""

import os
from contextlib import ExitStack
from hashlib import sha256
from pathlib import Path

from nodwyn.checkpoints.workspace import Workspace
from nodwyn.tools.network.gate import Gate
from nodwyn.tools.sandbox.bubblewrap import Bubblewrap
from nodwyn.tools.sandbox.caches import take_layers, user_caches
from nodwyn.tools.sandbox.mounts import is_direct
from nodwyn.tools.sandbox.namespaces import Namespaces, Overlay
from nodwyn.tools.setting import ToolSetting


class Enclosure:
    """Each has a network of its own, so attempts side by side can serve on the same port."""

    def __init__(self, setting: ToolSetting, workspace: Workspace | None) -> None:
        self.workspace = workspace
        self.home = os.path.realpath(setting.environment.get("HOME") or Path.home())
        self.private_home = setting.paths.cache_dir / "sandbox" / _short(setting.project.root)
        self.namespaces: Namespaces | None = None
        self.gate: Gate | None = None
        self.why_no_gate = ""
        self.caches: dict[str, str] = {}  # by place, the folder to mount there
        self.shared: dict[str, str] = {}  # the same, for a workspace's dependency folders
        self.hooks: dict[Path, Path] = {}  # where each .git/hooks led when it was first seen
        self._setting = setting
        self._held = ExitStack()

    async def open(self, bubblewrap: Bubblewrap) -> None:
        """Where overlays cannot be had, caches start empty. Where nothing can, there is no gate."""
        self.private_home.mkdir(0o700, parents=True, exist_ok=True)
        layers = take_layers(self.private_home.with_suffix(".layers"), self._held)
        found = user_caches(self.home, self._setting.environment)
        caches = {place: self._overlay(cache, str(layers)) for place, cache in found.items()}
        shared = {}
        for name in self.workspace.shared if self.workspace else ():
            if self.workspace and is_direct(folder := f"{self._setting.project.root}/{name}"):
                shared[name] = self._overlay(folder, self.workspace.layers)
        overlays = [*caches.values(), *shared.values()]
        if overlays and await self._start(bubblewrap, overlays):
            self.caches = {place: overlay.merged for place, overlay in caches.items()}
            self.shared = {name: overlay.merged for name, overlay in shared.items()}
            return
        await self._start(bubblewrap, [])
        for place, overlay in caches.items():
            self.caches[place] = f"{overlay.layer}/upper"
            Path(self.caches[place]).mkdir(parents=True, exist_ok=True)

    def _overlay(self, folder: str, layers: str) -> Overlay:
        layer = f"{layers}/{_short(folder)}"
        merged = self._setting.project.scratch.folder("merged") / _short(layer)
        return Overlay(os.path.realpath(folder), layer, str(merged))

    async def _start(self, bubblewrap: Bubblewrap, overlays: list[Overlay]) -> bool:
        project = self._setting.project
        try:
            folder = project.scratch.folder("link")
            self.namespaces = await Namespaces.start(bubblewrap, folder, overlays, project.root)
        except OSError as error:
            self.why_no_gate = str(error)
            return False
        self._held.callback(self.namespaces.close)
        self.gate = Gate(self._setting, self.namespaces, publishes=self.workspace is None)
        await self._setting.nursery.start(self.gate.run)
        self._held.callback(self.gate.close)
        return True

    @property
    def is_broken(self) -> bool:
        return self.namespaces is not None and not self.namespaces.is_alive

    def close(self) -> None:
        self._held.close()


def _short(path: str) -> str:
    return sha256(os.fsencode(path)).hexdigest()[:16]
