# /// script
# requires-python = ">=3.11"
# dependencies = ["gguf", "huggingface_hub", "ml_dtypes", "numpy", "safetensors"]
# ///
"""Write SmolLM2-360M-Instruct as an 8-bit GGUF file, without PyTorch, for tests against a real model.

    uv run small_model.py smol.gguf
    micromamba create -y -p llama -c conda-forge 'llama.cpp=*=cpu*'
    llama/bin/llama-server -m smol.gguf --host 127.0.0.1 --port 8081 --offline --no-ui \\
        -c 4096 -np 1 --alias smol --chat-template-file smollm2-tools.jinja

It then streams, follows a JSON schema and, with that template, makes easy tool calls at temperature 0.
On two cores it reads about 85 and writes about 20 tokens a second. It proves the wiring, not answer quality.
"""

import json
import sys
from pathlib import Path

import gguf
import ml_dtypes  # noqa: F401  (teaches NumPy bfloat16)
import numpy as np
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file

REPO = "HuggingFaceTB/SmolLM2-360M-Instruct"
Q8 = gguf.GGMLQuantizationType.Q8_0


def read(name: str) -> dict:
    return json.loads(Path(hf_hub_download(REPO, name)).read_text())


config, tokenizer = read("config.json"), read("tokenizer.json")
heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
out = gguf.GGUFWriter(sys.argv[1], "llama")
out.add_block_count(config["num_hidden_layers"])
out.add_context_length(config["max_position_embeddings"])
out.add_embedding_length(config["hidden_size"])
out.add_feed_forward_length(config["intermediate_size"])
out.add_head_count(heads["q_proj"])
out.add_head_count_kv(heads["k_proj"])
out.add_rope_freq_base(config["rope_theta"])
out.add_layer_norm_rms_eps(config["rms_norm_eps"])
out.add_rope_dimension_count(config["hidden_size"] // heads["q_proj"])

vocabulary = tokenizer["model"]["vocab"]
tokens = sorted(vocabulary, key=vocabulary.get)
special = {token["content"] for token in tokenizer["added_tokens"] if token["special"]}
out.add_tokenizer_model("gpt2")
out.add_tokenizer_pre("smollm")
out.add_token_list(tokens)
out.add_token_types([gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens])
out.add_token_merges([m if isinstance(m, str) else " ".join(m) for m in tokenizer["model"]["merges"]])
out.add_bos_token_id(config["bos_token_id"])
out.add_eos_token_id(config["eos_token_id"])
out.add_add_bos_token(False)
out.add_chat_template(read("tokenizer_config.json")["chat_template"])

names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
for key, stored in load_file(hf_hub_download(REPO, "model.safetensors")).items():
    tensor = stored.astype(np.float32)
    if count := heads.get(key.split(".")[-2]):  # GGUF interleaves the two halves of each rotary head
        tensor = tensor.reshape(count, 2, -1, tensor.shape[1]).swapaxes(1, 2).reshape(tensor.shape)
    name = names.get_name(key, try_suffixes=(".weight",))
    if tensor.ndim == 1:
        out.add_tensor(name, tensor)
    else:
        out.add_tensor(name, gguf.quantize(tensor, Q8), raw_dtype=Q8)
out.write_header_to_file()
out.write_kv_data_to_file()
out.write_tensors_to_file()
out.close()
