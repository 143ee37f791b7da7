"""Real Ollama and llama.cpp servers with a real, tiny model, on loopback.

The programs come from conda-forge, by micromamba, and the model from huggingface.co: about 1 GB
to download and 3.5 GB on disk, kept in the folder that NODWYN_LIVE_DIR names.

To serve them for trying nodwyn by hand, until Ctrl-C: python tests/live/servers.py
"""

import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

HERE = Path(__file__).resolve().parent
FOLDER = Path(os.environ.get("NODWYN_LIVE_DIR") or HERE.parents[1] / ".build" / "live").resolve()
PACKAGES = {"ollama": "ollama=0.24.0=cpu*", "llama.cpp": "llama.cpp=9222=cpu*", "node": "nodejs=22"}
REPOSITORY = "HuggingFaceTB/SmolLM2-360M-Instruct"
IMPORTED = "smollm2-360m"  # as it comes, with no template for tools
MODEL = "smollm2-tools"
WEIGHTS = FOLDER / f"{IMPORTED}.gguf"
CONTEXT = 4096
START_SECONDS = 180


def program(package, name):
    path = FOLDER / package / "bin" / name
    if not path.exists():
        if not shutil.which("micromamba"):
            raise RuntimeError(f"micromamba is needed to install {package}; put it on the PATH")
        create = ["micromamba", "create", "-qy", "-p", FOLDER / package, "-c", "conda-forge"]
        subprocess.run([*create, PACKAGES[package]], check=True)
    return path


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def running(command, ready_url, env=None):
    log = FOLDER / f"{command[0].name}.log"
    with log.open("wb") as output:
        process = subprocess.Popen(
            command, env=env, stdout=output, stderr=output, start_new_session=True
        )
    try:
        deadline = time.monotonic() + START_SECONDS
        while not answers(ready_url):
            if process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"{command[0].name} did not start; see {log}")
            time.sleep(0.2)
        yield
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGTERM)  # the group holds Ollama's runners too
        process.wait()


def answers(url):
    try:
        with build_opener(ProxyHandler({})).open(url, timeout=10):
            return True
    except OSError:
        return False


@contextmanager
def bare_ollama():
    """Gives the server's address, and a function that runs an `ollama` command on it."""
    binary, url = program("ollama", "ollama"), f"http://127.0.0.1:{free_port()}"
    env = os.environ | {
        "HOME": str(FOLDER / "home"),
        "OLLAMA_MODELS": str(FOLDER / "models"),
        "OLLAMA_HOST": url,
        "OLLAMA_NO_CLOUD": "1",
    }

    def command(*args):
        done = subprocess.run([binary, *args], env=env, capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(f"ollama {args[0]} failed: {done.stderr[-500:]}")
        return done.stdout

    (FOLDER / "home").mkdir(exist_ok=True)
    with running([binary, "serve"], f"{url}/api/version", env):
        yield url, command


@contextmanager
def ollama():
    """Gives the server's address. The first time, it also converts the model for both servers."""
    with bare_ollama() as (url, command):
        if not WEIGHTS.exists():
            command("create", IMPORTED, "-q", "q8_0", "-f", download())
            recipe = command("show", IMPORTED, "--modelfile").splitlines()
            WEIGHTS.unlink(missing_ok=True)
            WEIGHTS.symlink_to(next(line[5:] for line in recipe if line.startswith("FROM ")))
        command("create", MODEL, "-f", HERE / "Modelfile")
        yield url


def download():
    """Gives a Modelfile for the downloaded weights."""
    from huggingface_hub import snapshot_download

    folder = FOLDER / REPOSITORY.partition("/")[2]
    wanted = ["config.json", "generation_config.json", "*token*.json", "model.safetensors"]
    snapshot_download(REPOSITORY, local_dir=folder, allow_patterns=wanted)
    (folder / "Modelfile").write_text("FROM .\n")
    return folder / "Modelfile"


@contextmanager
def llama_cpp():
    if not WEIGHTS.exists():
        with ollama():
            pass
    url = f"http://127.0.0.1:{(port := free_port())}"
    command = [program("llama.cpp", "llama-server"), "--model", WEIGHTS, "--alias", MODEL]
    command += ["--host", "127.0.0.1", "--port", str(port), "--ctx-size", str(CONTEXT)]
    command += ["--threads", "1", "--parallel", "1"]
    command += ["--jinja", "--chat-template-file", HERE / "tools.jinja"]
    with running(command, f"{url}/health"):
        yield f"{url}/v1"


def config(llama_url, ollama_url):
    """Neither has a num_ctx, so that nodwyn has to ask."""
    settings = f'model = "{MODEL}"\ntemperature = 0\nmax_output = 60\n'
    return (
        f'[control]\nprovider = "openai"\nurl = "{llama_url}"\n{settings}\n'
        f'[models.ollama]\nprovider = "ollama"\nurl = "{ollama_url}"\n{settings}'
        'labels = ["worker"]\n\n[limits]\nrequests = 12\n'
    )


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    with suppress(KeyboardInterrupt), ollama() as ollama_url, llama_cpp() as llama_url:
        print(f"# config.toml; use it with --strategy {HERE / 'small.scm'}")
        print(config(llama_url, ollama_url), flush=True)
        signal.pause()
