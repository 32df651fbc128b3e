"""Puts llama-server and GGUF files into a cache folder. Every step can be repeated.

Usage: python3 -m local_models.provision CACHE MODEL_ID   (prints the GGUF file's path)
"""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
from pathlib import Path

from .catalog import LLAMA_SOURCE, LLAMA_SOURCE_URL, MODELS, PYTHON_TOOLS, Model
from .download import SetupError, fetch

SCRIPTS = Path(__file__).resolve().parent.parent


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def run(what: str, *argv: str | Path, env: dict[str, str] | None = None) -> None:
    """Run a step with its output on stderr, which keeps stdout for the result."""
    done = subprocess.run(argv, cwd=SCRIPTS, env=env, stdout=sys.stderr, check=False)
    if done.returncode != 0:
        raise SetupError(f"{what} failed; the output above says why.")


def python_tools(cache: Path) -> Path:
    """The `bin` folder of a private virtual environment with the build and conversion tools."""
    home = cache / "tools"
    stamp = home / "installed"
    wanted = "\n".join(PYTHON_TOOLS)
    if not stamp.exists() or stamp.read_text() != wanted:
        say(f"Installing {', '.join(PYTHON_TOOLS)} into {home}")
        run("Making a virtual environment (python3-venv)", sys.executable, "-m", "venv", home)
        run("pip install", home / "bin/pip", "install", "--quiet", *PYTHON_TOOLS)
        stamp.write_text(wanted)
    return home / "bin"


def server_path(cache: Path) -> Path:
    return cache / "llama-server"


def llama_server(cache: Path) -> Path:
    server = server_path(cache)
    if server.exists():
        return server
    tools = python_tools(cache)
    work = cache / "llama-build"
    archive = fetch(LLAMA_SOURCE_URL, work / LLAMA_SOURCE.name, LLAMA_SOURCE)
    say("Building llama-server for this processor (about ten minutes on two cores)")
    run("Unpacking llama.cpp", "tar", "-xzf", archive, "-C", work)
    source = work / LLAMA_SOURCE.name.removesuffix(".tar.gz") / "vendor/llama.cpp"
    build = work / "build"
    env = dict(os.environ, PATH=f"{tools}{os.pathsep}{os.environ.get('PATH', '')}")
    off = ("BUILD_SHARED_LIBS", "LLAMA_BUILD_TESTS", "LLAMA_BUILD_EXAMPLES", "LLAMA_BUILD_APP")
    off_network = ("LLAMA_USE_PREBUILT_UI", "LLAMA_OPENSSL")
    options = [f"-D{name}=OFF" for name in (*off, *off_network)]
    configure = ["-S", str(source), "-B", str(build), "-G", "Ninja", "--log-level=ERROR"]
    quiet = ("-DCMAKE_BUILD_TYPE=Release", "-DCMAKE_CXX_FLAGS=-w")
    cmake = tools / "cmake"
    run("Configuring llama.cpp", cmake, *configure, *quiet, *options, env=env)
    jobs = f"-j{os.cpu_count() or 2}"
    run("Building llama.cpp", cmake, "--build", build, jobs, "--target", "llama-server", env=env)
    (build / "bin/llama-server").rename(server)
    shutil.rmtree(work)
    return server


def gguf_path(cache: Path, model: Model) -> Path:
    return cache / f"{model.id}-q8_0.gguf"


def gguf(cache: Path, model: Model) -> Path:
    output = gguf_path(cache, model)
    if output.exists():
        return output
    tools = python_tools(cache)
    source = cache / model.id
    say(f"Downloading {model.repo}")
    for name in ("config.json", "tokenizer.json", "tokenizer_config.json", *model.extra_files):
        fetch(model.url(name), source / name)
    for blob in model.weights:
        fetch(model.url(blob.name), source / blob.name, blob)
    say(f"Converting it to {output.name}")
    partial = source / output.name
    # The converter spools tensors through TMPDIR, which is often too small for them.
    env = dict(os.environ, TMPDIR=str(source))
    convert = ("-m", "local_models.convert", model.id)
    run("The conversion", tools / "python", *convert, source, partial, env=env)
    partial.rename(output)
    shutil.rmtree(source)
    return output


if __name__ == "__main__":
    try:
        print(gguf(Path(sys.argv[1]).resolve(), MODELS[sys.argv[2]]))
    except SetupError as problem:
        sys.exit(str(problem))
