"""Turns a Llama-shaped model's safetensors into a Q8_0 GGUF file, without torch.

Usage: python -m local_models.convert MODEL_ID SOURCE_DIR OUTPUT
"""

from __future__ import annotations

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray

from .catalog import MODELS, Model

Json = dict[str, Any]


def read_json(path: Path) -> Json:
    value: Json = json.loads(path.read_text(encoding="utf-8"))
    return value


def tensors(path: Path) -> Iterator[tuple[str, NDArray[np.float32]]]:
    """Each tensor of a safetensors file. numpy has no BF16, which is the top half of an F32."""
    with path.open("rb") as file:
        length = int.from_bytes(file.read(8), "little")
        header = json.loads(file.read(length))
    header.pop("__metadata__", None)
    for name, info in header.items():
        if info["dtype"] != "BF16":
            raise ValueError(f"{name} is {info['dtype']}; only BF16 weights are supported")
        offset = 8 + length + info["data_offsets"][0]
        raw = np.memmap(path, np.uint16, "r", offset, tuple(info["shape"]))
        yield name, (np.asarray(raw).astype(np.uint32) << 16).view(np.float32)


def interleave_heads(weights: NDArray[np.float32], heads: int) -> NDArray[np.float32]:
    """Hugging Face keeps each head's rotary pairs in two halves; llama.cpp wants them adjacent."""
    rows, columns = weights.shape
    return weights.reshape(heads, 2, rows // heads // 2, columns).swapaxes(1, 2).reshape(rows, -1)


def add_shape(writer: gguf.GGUFWriter, model: Model, config: Json) -> None:
    writer.add_name(model.repo.split("/")[1])
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_vocab_size(config["vocab_size"])
    if model.architecture == "granite":
        writer.add_attention_scale(config["attention_multiplier"])
        writer.add_embedding_scale(config["embedding_multiplier"])
        writer.add_residual_scale(config["residual_multiplier"])
        writer.add_logit_scale(config["logits_scaling"])


def add_tokenizer(writer: gguf.GGUFWriter, model: Model, source: Path, size: int) -> None:
    tokenizer = read_json(source / "tokenizer.json")
    tokens = [f"[PAD{index}]" for index in range(size)]
    kinds = [gguf.TokenType.UNUSED] * size
    for text, index in tokenizer["model"]["vocab"].items():
        tokens[index], kinds[index] = text, gguf.TokenType.NORMAL
    for added in tokenizer["added_tokens"]:
        kind = gguf.TokenType.CONTROL if added["special"] else gguf.TokenType.USER_DEFINED
        tokens[added["id"]], kinds[added["id"]] = added["content"], kind
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(model.pre_tokenizer)
    writer.add_token_list(tokens)
    writer.add_token_types(kinds)
    gguf.SpecialVocab(source, load_merges=True).add_to_gguf(writer, quiet=True)


def convert(model: Model, source: Path, output: Path) -> None:
    config = read_json(source / "config.json")
    writer = gguf.GGUFWriter(output, model.architecture, use_temp_file=True)
    add_shape(writer, model, config)
    add_tokenizer(writer, model, source, config["vocab_size"])
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for blob in model.weights:
        for name, weights in tensors(source / blob.name):
            if name.endswith("q_proj.weight"):
                weights = interleave_heads(weights, config["num_attention_heads"])
            elif name.endswith("k_proj.weight"):
                weights = interleave_heads(weights, config["num_key_value_heads"])
            target = names.get_name(name, try_suffixes=(".weight",))
            if target is None:
                raise ValueError(f"llama.cpp has no name for the tensor {name}")
            if weights.ndim == 1:
                writer.add_tensor(target, weights)
            else:
                kind = gguf.GGMLQuantizationType.Q8_0
                writer.add_tensor(target, gguf.quantize(weights, kind), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    convert(MODELS[sys.argv[1]], Path(sys.argv[2]), Path(sys.argv[3]))
