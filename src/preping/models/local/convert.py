"""Converts a SmolLM2 checkpoint to the GGUF file that llama.cpp runs."""

import json
from pathlib import Path
from typing import Any

import gguf
import ml_dtypes  # noqa: F401  (teaches numpy bfloat16, the checkpoint's type)
import numpy as np
from numpy.typing import NDArray
from safetensors import safe_open

CHECKPOINT_FILES = ("config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors")

# Four-bit weights are faster, but make the validator measurably worse.
_WEIGHT_TYPE = gguf.GGMLQuantizationType.Q8_0


def convert(checkpoint: Path, target: Path) -> None:
    config = _read_json(checkpoint / "config.json")
    writer = gguf.GGUFWriter(target, "llama", use_temp_file=True)
    _add_architecture(writer, config)
    _add_tokenizer(writer, checkpoint, config)
    _add_weights(writer, checkpoint, config)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _add_architecture(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    writer.add_vocab_size(config["vocab_size"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])


def _add_tokenizer(writer: gguf.GGUFWriter, checkpoint: Path, config: dict[str, Any]) -> None:
    tokenizer = _read_json(checkpoint / "tokenizer.json")
    vocabulary: dict[str, int] = tokenizer["model"]["vocab"]
    tokens = sorted(vocabulary, key=vocabulary.__getitem__)
    special = {token["content"] for token in tokenizer["added_tokens"] if token["special"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens])
    writer.add_token_merges(tokenizer["model"]["merges"])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(_read_json(checkpoint / "tokenizer_config.json")["chat_template"])


def _add_weights(writer: gguf.GGUFWriter, checkpoint: Path, config: dict[str, Any]) -> None:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    with safe_open(checkpoint / "model.safetensors", "numpy") as tensors:
        for source in tensors.offset_keys():
            weights = tensors.get_tensor(source).astype(np.float32)
            if source.endswith("q_proj.weight"):
                weights = _interleave_for_rope(weights, config["num_attention_heads"])
            elif source.endswith("k_proj.weight"):
                weights = _interleave_for_rope(weights, config["num_key_value_heads"])
            name = f"{names[source.removesuffix('.weight')]}.weight"
            if weights.ndim == 1:
                writer.add_tensor(name, weights)
            else:
                writer.add_tensor(name, gguf.quantize(weights, _WEIGHT_TYPE), raw_dtype=_WEIGHT_TYPE)


def _interleave_for_rope(weights: NDArray[np.float32], heads: int) -> NDArray[np.float32]:
    """The checkpoint rotates each head's two halves against each other; llama.cpp rotates neighbouring rows."""
    halves = weights.reshape(heads, 2, -1, weights.shape[1])
    return halves.swapaxes(1, 2).reshape(weights.shape)


def _read_json(path: Path) -> dict[str, Any]:
    content: dict[str, Any] = json.loads(path.read_bytes())
    return content
