"""A small real model behind llama.cpp's OpenAI-compatible server. `python -m infra.local.real_model` installs both."""

import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection
from pathlib import Path
from tempfile import TemporaryDirectory

from infra.local.processes import Server, free_ports
from infra.local.tools import TOOLS, MissingTool

MODEL = "SmolLM2-360M-Instruct"
_REVISION = "a10cc1512eabd3dde888204e902eca88bddb4951"
_LLAMA_CPP = "llama.cpp=9222=cpu_*"
_CONVERTER_NEEDS = ("gguf==0.19.0", "huggingface-hub==2.9.0", "numpy==2.4.6", "safetensors==0.8.0")
_PINS = "\n".join([MODEL, _REVISION, _LLAMA_CPP, *_CONVERTER_NEEDS])

_HOME = TOOLS / "real-model"
_ENVIRONMENT = _HOME / "llama.cpp"
_WEIGHTS = _HOME / f"{MODEL}.gguf"
_INSTALLED = _HOME / "installed.txt"
_CONTEXT_TOKENS = 4096
_LOAD_SECONDS = 120


def _is_installed() -> bool:
    return _INSTALLED.exists() and _INSTALLED.read_text() == _PINS


def install() -> None:
    if _is_installed():
        return
    micromamba = shutil.which("micromamba")
    if micromamba is None:
        raise MissingTool("no micromamba on the PATH: it is needed to install llama.cpp from conda-forge")
    shutil.rmtree(_HOME, ignore_errors=True)
    _HOME.mkdir(parents=True)
    create = [micromamba, "create", "--quiet", "--yes", "--override-channels", "--channel", "conda-forge"]
    subprocess.run([*create, "--prefix", str(_ENVIRONMENT), _LLAMA_CPP], check=True)
    # Serving needs neither the converter nor the original weights, which are twice the size.
    with TemporaryDirectory(dir=_HOME) as scratch:
        uv, venv = [sys.executable, "-m", "uv", "--quiet"], Path(scratch, "venv")
        python, converter = venv / "bin" / "python", Path(__file__).with_name("real_model_convert.py")
        subprocess.run([*uv, "venv", "--python", sys.executable, str(venv)], check=True)
        subprocess.run([*uv, "pip", "install", "--python", str(python), *_CONVERTER_NEEDS], check=True)
        subprocess.run([python, converter, f"HuggingFaceTB/{MODEL}", _REVISION, scratch, _WEIGHTS], check=True)
    _INSTALLED.write_text(_PINS)


@contextmanager
def serving(folder: Path, api_key: str) -> Iterator[str]:
    """Yields the base URL. The server's log goes in `folder`."""
    if not _is_installed():
        raise MissingTool("no real model: run `python -m infra.local.real_model`, which needs micromamba")
    (port,) = free_ports(1)
    command = [
        str(_ENVIRONMENT / "bin" / "llama-server"),
        *["--model", str(_WEIGHTS), "--alias", MODEL],
        *f"--host 127.0.0.1 --port {port} --offline --no-webui".split(),
        # Requests queue for one slot. Several would share the context, and long prompts could then crowd each other.
        *f"--ctx-size {_CONTEXT_TOKENS} --parallel 1".split(),
        # It would otherwise keep up to 8 GiB of past prompts.
        *["--cache-ram", "0"],
    ]
    # Nothing is inherited, because the server takes settings from LLAMA_* variables.
    server = Server(command, port, folder / "llama-server.log", {"HOME": str(folder), "LLAMA_API_KEY": api_key})
    try:
        _wait_until_loaded(server)
        yield f"http://127.0.0.1:{port}/v1"
    finally:
        server.kill()


def _wait_until_loaded(server: Server) -> None:
    """It listens first, and answers 503 while it loads."""
    deadline = time.monotonic() + _LOAD_SECONDS
    while time.monotonic() < deadline:
        server.wait_until_listening()  # raises if loading killed it
        with suppress(OSError), closing(HTTPConnection("127.0.0.1", server.port, timeout=5)) as connection:
            connection.request("GET", "/health")
            if connection.getresponse().status == 200:
                return
        time.sleep(0.1)
    raise RuntimeError(f"llama-server did not load the model:\n{server.log.read_text()[-2000:]}")


if __name__ == "__main__":
    try:
        install()
    except MissingTool as missing:
        sys.exit(str(missing))
    except subprocess.CalledProcessError:
        sys.exit("The model could not be installed.")
