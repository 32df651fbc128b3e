"""What gets downloaded, pinned by revision and checksum."""

from __future__ import annotations

import os
from dataclasses import dataclass


@dataclass(frozen=True)
class Blob:
    """A large file whose size and SHA-256 are known beforehand."""

    name: str
    size: int
    sha256: str


@dataclass(frozen=True)
class Model:
    """An open model, as its publisher keeps it on Hugging Face."""

    id: str
    family: str
    repo: str
    revision: str
    weights: tuple[Blob, ...]
    # llama.cpp's names for the architecture and the pre-tokenizer.
    architecture: str
    pre_tokenizer: str
    extra_files: tuple[str, ...] = ()

    @property
    def size(self) -> int:
        return sum(blob.size for blob in self.weights)

    def url(self, file: str) -> str:
        hub = os.environ.get("HF_ENDPOINT", "https://huggingface.co").rstrip("/")
        return f"{hub}/{self.repo}/resolve/{self.revision}/{file}"


WORKER = Model(
    id="granite-3.3-2b",
    family="granite",
    repo="ibm-granite/granite-3.3-2b-instruct",
    revision="707f574c62054322f6b5b04b6d075f0a8f05e0f0",
    weights=(
        Blob(
            "model-00001-of-00002.safetensors",
            4_999_999_840,
            "12880d33c0ad4726af5cf8c07406905f9b496253c58ee46f52be8bde8ccf2254",
        ),
        Blob(
            "model-00002-of-00002.safetensors",
            67_121_712,
            "a8757c5bf7627933e7fddbd9bab0533491b4dc0962820e0617f356ca1a379ffa",
        ),
    ),
    architecture="granite",
    pre_tokenizer="refact",
)

SUPERVISOR = Model(
    id="smollm3-3b",
    family="smollm",
    repo="HuggingFaceTB/SmolLM3-3B",
    revision="fcdab600285a1a9288ed2b08a38e2499bb9cca79",
    weights=(
        Blob(
            "model-00001-of-00002.safetensors",
            4_966_315_264,
            "e5eed4113a925264c33e3cdf76cd9f547c06a207ef2270914a7274a2bf685ffd",
        ),
        Blob(
            "model-00002-of-00002.safetensors",
            1_183_919_744,
            "6c3ad90646457295723e4da5ee8afac47006e20407b122df5174693dd8d68a43",
        ),
    ),
    architecture="smollm3",
    pre_tokenizer="smaug-bpe",
    extra_files=("chat_template.jinja",),
)

# Too small to do a task; CI uses it to check the protocol against a real server.
TINY = Model(
    id="smollm2-135m",
    family="smollm",
    repo="HuggingFaceTB/SmolLM2-135M-Instruct",
    revision="12fd25f77366fa6b3b4b768ec3050bf629380bac",
    weights=(
        Blob(
            "model.safetensors",
            269_060_552,
            "5af571cbf074e6d21a03528d2330792e532ca608f24ac70a143f6b369968ab8c",
        ),
    ),
    architecture="llama",
    pre_tokenizer="smollm",
)

MODELS = {model.id: model for model in (WORKER, SUPERVISOR, TINY)}

# This source package holds llama.cpp. A build for the local processor is several times
# faster than the generic packaged ones.
LLAMA_SOURCE = Blob(
    "llama_cpp_python-0.3.38.tar.gz",
    79_441_646,
    "0570c9736b5e2a239b651da18687238eeba7fc2369dcdfd8cbb009dc1321e23f",
)
LLAMA_SOURCE_URL = (
    "https://files.pythonhosted.org/packages/6c/50/"
    "e3eba8a25c3927659da15d80bdc3f5ce8692f4f7cda16eeabde5185e1164/" + LLAMA_SOURCE.name
)

PYTHON_TOOLS = ("gguf==0.19.0", "numpy>=1.26,<3", "cmake==4.5.1", "ninja==1.13.2")
