# Harbor needs Python 3.12, so it is not there when this is checked.
# mypy: disable-error-code="import-not-found, misc, untyped-decorator"
"""harbor run --agent nodwyn.workbench.harbor.agent:Nodwyn --ak wheel=FILE --model PROVIDER/ID"""

import shlex
from pathlib import Path
from typing import Any

import msgspec
from harbor.agents.agent_auth_resolution import ModelConnectionSpec
from harbor.agents.capabilities import AgentCapabilities
from harbor.agents.installed import base
from harbor.agents.options import InstalledAgentOptions
from harbor.environments.base import BaseEnvironment
from harbor.models.agent.context import AgentContext
from pydantic import Field, FilePath

from nodwyn.config.presets import ANY_SERVER, HOSTED, OLLAMA
from nodwyn.egress.keychain import variable_for
from nodwyn.errors import NodwynError
from nodwyn.log.events import TurnEnd
from nodwyn.log.store import read_log
from nodwyn.workbench.harbor.trajectory import Trajectory

FOLDER = "/installed-agent/nodwyn"
PROGRAM = f"{FOLDER}/venv/bin/nodwyn"
CREDENTIAL = "harbor"

# Any Python from 3.11 on will do, and the task's own is left as it is. uv fetches one if need be.
_INSTALL = """set -e
cd {folder}
for python in python3.14 python3.13 python3.12 python3.11 python3 /opt/*conda*/bin/python; do
  if "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' && "$python" -m venv venv; then
    exec venv/bin/pip install --quiet ./*.whl
  fi
  rm -rf venv
done
exit {no_python}"""
_INSTALL_BY_UV = """set -e
cd {folder}
curl -LsSf https://astral.sh/uv/install.sh | env UV_UNMANAGED_INSTALL="$PWD/uv" sh
UV_PYTHON_INSTALL_DIR="$PWD/python" uv/uv venv --python 3.12 venv
uv/uv pip install --quiet --python venv ./*.whl"""
_NO_PYTHON = 86

# Harbor reports these apart from a wrong answer, and can try such a trial again.
_FAILURES = {
    "rate-limit": base.ApiRateLimitError,
    "quota": base.ApiUsageLimitError,
    "auth": base.AgentAuthenticationError,
    "server": base.ApiInternalServerError,
    "unreachable": base.NetworkConnectionError,
    "overflow": base.ContextWindowExceededError,
    "request": base.UnknownApiError,
}
_GAVE_UP = ("limit", "stuck")


class Options(InstalledAgentOptions):
    wheel: FilePath = Field(description="nodwyn's wheel, from `pip wheel --no-deps .`")
    strategy: str = Field("", description="Shipped names or Scheme files, with commas between.")
    until: str | None = Field(None, description="Go on until this command passes.")
    num_ctx: int | None = Field(None, description="The model's context size.")
    settings: FilePath | None = Field(None, description="A config.toml to start from.")


class Nodwyn(base.BaseInstalledAgent):
    capabilities = AgentCapabilities(atif=True, base_url=True, reasoning_effort=True)
    options_model = Options
    options: Options
    MODEL_CONNECTION = ModelConnectionSpec(base_url_destination_names={"default": None})

    @staticmethod
    def name() -> str:
        return "nodwyn"

    def get_version_command(self) -> str:
        return f"{PROGRAM} --version | cut -d ' ' -f 2"

    async def install(self, environment: BaseEnvironment) -> None:
        await self.ensure_system_dependencies(environment, ("git",))
        await self.exec_as_root(environment, f"mkdir -p {FOLDER}")
        await environment.upload_file(self.options.wheel, f"{FOLDER}/{self.options.wheel.name}")
        script = _INSTALL.format(folder=FOLDER, no_python=_NO_PYTHON)
        result = await environment.exec(script, user="root")
        if result.return_code == _NO_PYTHON:
            await self.ensure_system_dependencies(environment, ("curl",))
            await self.exec_as_root(environment, _INSTALL_BY_UV.format(folder=FOLDER))
        elif result.return_code:
            said = f"{result.stdout or ''}{result.stderr or ''}"[-2000:]
            raise RuntimeError(f"nodwyn's wheel could not be installed: {said}")

    async def configure(self, environment: BaseEnvironment) -> None:
        """The session's log goes straight to Harbor's folder, so a timeout loses none of it."""
        home, logs = f"{FOLDER}/home", shlex.quote(f"{self.environment_logs_dir}/sessions")
        await self.exec_as_root(environment, f"mkdir -p {FOLDER} && chmod a+rwx {FOLDER}")
        await self.exec_as_agent(environment, f"mkdir -p {home} {logs} && ln -s {logs} {home}/")
        if self.options.settings:
            target = f"{home}/config.toml"
            await self._upload_agent_owned_file(environment, self.options.settings, target)
        await self.exec_as_agent(environment, self._init_command(), env=self._environment())

    def _init_command(self) -> str:
        provider, _, model = (self.model_name or "").partition("/")
        provider = OLLAMA.name if provider == "ollama_chat" else provider
        connection = self.model_connection
        url, is_known = connection.user_supplied_base_url, provider in (OLLAMA.name, *HOSTED)
        if not model or not (is_known or url):
            raise ValueError(
                f"--model must be PROVIDER/ID, with one of {', '.join([OLLAMA.name, *HOSTED])};"
                " or add --base-url, for any chat-completions server"
            )
        flags = {
            "--provider": provider if is_known else ANY_SERVER,
            "--model": model,
            "--url": url,
            "--credential": connection.api_key and CREDENTIAL,
            "--num-ctx": self.options.num_ctx,
        }
        return shlex.join([PROGRAM, "init", "--no-check", *_given(flags)])

    def _environment(self) -> dict[str, str]:
        key = self.model_connection.api_key
        return {"NODWYN_HOME": f"{FOLDER}/home", **({variable_for(CREDENTIAL): key} if key else {})}

    async def _strategies(self, environment: BaseEnvironment) -> list[str]:
        """A file goes with the Scheme files beside it, which it may include."""
        flags = []
        for number, name in enumerate(filter(None, self.options.strategy.split(","))):
            if (file := Path(name).expanduser()).is_file():
                folder = f"{FOLDER}/strategy-{number}"
                await self.exec_as_agent(environment, f"mkdir -p {folder}")
                for each in {file, *file.parent.glob("*.scm")}:
                    await self._upload_agent_owned_file(environment, each, f"{folder}/{each.name}")
                name = f"{folder}/{file.name}"
            flags += ["--strategy", name]
        return flags

    @base.with_prompt_template
    async def run(
        self, instruction: str, environment: BaseEnvironment, context: AgentContext
    ) -> None:
        task, env = f"{FOLDER}/task.txt", self._environment()
        await self._upload_config_text(
            environment, content=instruction, remote_path=task, filename="task.txt"
        )
        flags = _given({"--until": self.options.until, "--effort": self.options.reasoning_effort})
        flags += await self._strategies(environment)
        # The container is the sandbox, and bubblewrap can seldom run inside one.
        command = shlex.join([PROGRAM, "run", "--yes", "--no-sandbox", *flags, "-"])
        output = shlex.quote(f"{self.environment_logs_dir}/nodwyn.txt")
        if (await environment.exec(f"{command} < {task} > {output} 2>&1", env=env)).return_code:
            await self._explain_failure(environment, output)

    async def _explain_failure(self, environment: BaseEnvironment, output: str) -> None:
        """Raises, unless the agent only gave up, which the task's own tests will show."""
        last = await environment.exec(f"{PROGRAM} log --json | tail -n 1", env=self._environment())
        try:
            end = msgspec.json.decode(last.stdout or "", type=TurnEnd)
        except msgspec.DecodeError:  # no turn began, or it never ended
            end = TurnEnd("error", error=(await environment.exec(f"tail -n 20 {output}")).stdout)
        if end.outcome != "limit" and end.error_kind not in _GAVE_UP:
            raise _FAILURES.get(end.error_kind or "", base.NonZeroAgentExitCodeError)(end.error)

    def populate_context_post_run(self, context: AgentContext) -> None:
        if not (logs := list(self.logs_dir.glob("sessions/*.jsonl"))):
            return
        try:
            events = read_log(max(logs, key=lambda log: log.stat().st_mtime))
        except NodwynError as error:
            self.logger.warning("nodwyn's log cannot be read: %s", error)
            return
        trajectory = Trajectory(events).as_json(self.version() or "unknown")
        if trajectory["steps"]:
            text = msgspec.json.format(msgspec.json.encode(trajectory))
            (self.logs_dir / "trajectory.json").write_bytes(text)
        totals = trajectory["final_metrics"]
        context.n_input_tokens = totals["total_prompt_tokens"]
        context.n_cache_tokens = totals["total_cached_tokens"]
        context.n_output_tokens = totals["total_completion_tokens"]
        context.cost_usd = totals["total_cost_usd"]
        context.metadata = {"session": trajectory["session_id"], **trajectory["extra"]}


def _given(flags: dict[str, Any]) -> list[str]:
    return [f"{flag}={value}" for flag, value in flags.items() if value]
