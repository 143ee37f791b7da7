"""A Harbor environment with no container engine: a private root folder, under bubblewrap."""

import asyncio
import os
import shutil
import sys
import tempfile
from pathlib import Path

from harbor.environments.base import BaseEnvironment, ExecResult

LENT = ["/usr", "/bin", "/sbin", "/lib", "/lib64", "/etc", sys.base_prefix]
FOR_PIP = ("PIP_", "SSL_", "REQUESTS_", "HTTPS_PROXY", "NO_PROXY")


class Local(BaseEnvironment):
    @staticmethod
    def type():
        return "local"

    def _validate_definition(self):
        pass

    def _here(self, path):
        return self._root / str(path).lstrip("/")

    async def start(self, force_build):
        self._root = Path(tempfile.mkdtemp(prefix="harbor-"))
        for folder in ("tmp", "home", "logs/agent", "logs/verifier", "logs/artifacts"):
            self._here(folder).mkdir(parents=True)
        shutil.copytree(self.environment_dir / "app", self._here("app"))

    async def stop(self, delete):
        shutil.rmtree(self._root)

    async def upload_file(self, source_path, target_path):
        shutil.copy(source_path, self._here(target_path))

    async def upload_dir(self, source_dir, target_dir):
        shutil.copytree(source_dir, self._here(target_dir), dirs_exist_ok=True)

    async def download_file(self, source_path, target_path):
        shutil.copy(self._here(source_path), target_path)

    async def download_dir(self, source_dir, target_dir):
        shutil.copytree(self._here(source_dir), target_dir, dirs_exist_ok=True)

    async def exec(self, command, cwd=None, env=None, timeout_sec=None, user=None):
        mounts = [part for folder in LENT for part in ("--ro-bind-try", folder, folder)]
        given = {name: value for name, value in os.environ.items() if name.startswith(FOR_PIP)}
        given |= {"PATH": f"{sys.base_prefix}/bin:/usr/bin:/bin", "HOME": "/home"}
        process = await asyncio.create_subprocess_exec(
            *(shutil.which("bwrap"), "--bind", self._root, "/", *mounts, "--dev", "/dev"),
            *("--unshare-pid", "--proc", "/proc", "--die-with-parent", "--chdir", cwd or "/app"),
            *("bash", "-c", command),
            env=given | (self._merge_env(env) or {}),
            stdin=asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.PIPE,
        )
        try:
            out, errors = await asyncio.wait_for(process.communicate(), timeout_sec)
        finally:
            if process.returncode is None:
                process.kill()
        return ExecResult(
            stdout=out.decode(), stderr=errors.decode(), return_code=process.returncode
        )
