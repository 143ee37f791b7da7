"""SmolLM3-3B on Ollama: the largest model that two CPU cores serve at a usable speed.

Ollama cannot import this architecture, so the weights are converted here and quantized by
llama.cpp. That takes 6 GB of downloads, 8 GB of memory and 14 GB of disk, once.

To serve it for trying nodwyn by hand, until Ctrl-C: python -m tests.live.smollm3
"""

import json
import os
import re
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress

from tests.live import servers

REPOSITORY = "HuggingFaceTB/SmolLM3-3B"
MODEL = "smol3"
SOURCE = servers.FOLDER / "SmolLM3-3B"
WEIGHTS = servers.FOLDER / "smol3-q4.gguf"

# GGUF's metadata, and the keys of config.json that hold it.
SIZES = {
    "block_count": "num_hidden_layers",
    "context_length": "max_position_embeddings",
    "embedding_length": "hidden_size",
    "feed_forward_length": "intermediate_size",
    "head_count": "num_attention_heads",
    "head_count_kv": "num_key_value_heads",
    "layer_norm_rms_eps": "rms_norm_eps",
    "rope_freq_base": "rope_theta",
}

# An empty thought turns thinking off. Unlike the model's own template, this keeps earlier calls.
MODELFILE = '''FROM {weights}
PARAMETER stop <|im_end|>
PARAMETER temperature 0.6
PARAMETER top_p 0.95
PARAMETER num_ctx 8192
PARAMETER num_predict 700
PARAMETER num_thread {threads}
TEMPLATE """<|im_start|>system
## Metadata

Reasoning Mode: /no_think

## Custom Instructions

{{ .System }}

{{ if .Tools }}### Tools

{before_tools}{{ range .Tools }}{{ .Function }}
{{ end }}{after_tools}

{{ end }}<|im_end|>
{{ range .Messages }}
{{- if eq .Role "assistant" }}{opening}{{ .Content }}
{{- range .ToolCalls }}<tool_call>
{"name": "{{ .Function.Name }}", "arguments": {{ .Function.Arguments }}}
</tool_call>{{ end }}<|im_end|>
{{ else if ne .Role "system" }}<|im_start|>user
{{ .Content }}<|im_end|>
{{ end }}
{{- end }}{opening}"""
'''


@contextmanager
def serving():
    """Gives the server's address."""
    if not WEIGHTS.exists():
        prepare_weights()
    (modelfile := servers.FOLDER / "Modelfile.smol3").write_text(modelfile_text())
    with servers.bare_ollama() as (url, command):
        command("create", MODEL, "-f", modelfile)
        yield url


def modelfile_text():
    """The words about tools are read from the model's own template, as it was trained on them."""
    template = (SOURCE / "chat_template.jinja").read_text()
    before, after = (
        json.loads(re.search(rf'{start}("(?:[^"\\]|\\.)*tool(?:[^"\\]|\\.)*")', template)[1])
        for start in (r"xml_tool_string=", r"xml_tool_string \+ ")
    )
    opening = "<|im_start|>assistant\n<think>\n\n</think>\n"
    parts = {"weights": WEIGHTS, "before_tools": before, "after_tools": after, "opening": opening}
    parts["threads"] = os.environ.get("NODWYN_LIVE_THREADS", "0")  # 0 is one for each core
    return re.sub(r"\{(\w+)\}", lambda name: str(parts[name[1]]), MODELFILE)


def prepare_weights():
    from huggingface_hub import snapshot_download

    wanted = ["*.json", "*.safetensors", "*.jinja"]
    snapshot_download(REPOSITORY, local_dir=SOURCE, allow_patterns=wanted)
    unquantized, draft = WEIGHTS.with_suffix(".f16"), WEIGHTS.with_suffix(".draft")
    write_gguf(unquantized)
    quantize = servers.program("llama.cpp", "llama-quantize")
    subprocess.run([quantize, unquantized, draft, "Q4_0"], check=True, capture_output=True)
    unquantized.unlink()
    draft.rename(WEIGHTS)


def write_gguf(path):
    import gguf

    config = json.loads((SOURCE / "config.json").read_text())
    writer = gguf.GGUFWriter(path, "smollm3")
    for name, key in SIZES.items():
        getattr(writer, f"add_{name}")(config[key])

    vocabulary = json.loads((SOURCE / "tokenizer.json").read_text())
    tokens = sorted(vocabulary["model"]["vocab"], key=vocabulary["model"]["vocab"].get)
    types = [gguf.TokenType.NORMAL] * len(tokens)
    for added in sorted(vocabulary["added_tokens"], key=lambda token: token["id"]):
        tokens.append(added["content"])
        types.append(gguf.TokenType["CONTROL" if added["special"] else "USER_DEFINED"])
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smaug-bpe")
    writer.add_token_list(tokens)
    writer.add_token_types(types)
    gguf.SpecialVocab(SOURCE, load_merges=True).add_to_gguf(writer)

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.SMOLLM3, config["num_hidden_layers"])
    for name, tensor in each_tensor(config["hidden_size"] // config["num_attention_heads"]):
        writer.add_tensor(names.get_name(name, try_suffixes=[".weight"]), tensor)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def each_tensor(head_size):
    import ml_dtypes  # noqa: F401 - without it, numpy has no bfloat16
    import numpy as np
    from safetensors.numpy import load_file

    # llama.cpp rotates each row with the next one; the model, with the one half a head further on.
    paired = np.arange(head_size).reshape(2, -1).T.flatten()
    for shard in sorted(SOURCE.glob("*.safetensors")):
        for name, tensor in load_file(shard).items():
            if name.endswith(("q_proj.weight", "k_proj.weight")):
                tensor = tensor[(np.arange(0, len(tensor), head_size)[:, None] + paired).flatten()]
            yield name, tensor.astype("float32" if tensor.ndim == 1 else "float16")


def config(url):
    return f'[control]\nprovider = "ollama"\nurl = "{url}"\nmodel = "{MODEL}"\n'


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    with suppress(KeyboardInterrupt), serving() as address:
        print(f"# config.toml; use it with --strategy small\n{config(address)}", flush=True)
        signal.pause()
