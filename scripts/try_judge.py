"""The body of scripts/try-judge: converts the model for llama.cpp, starts the server, and asks it."""

import json
import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx

import synthetic
from labelsift.judge.client import Judge, JudgeStoppedError
from labelsift.judge.guide import Guide
from labelsift.judge.questions import Question

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
KEY = "a-key-for-this-trial"
GUIDE = Guide(
    "Which language is the post written in?",
    {"en": "English", "es": "Spanish", "id": "Indonesian", "ja": "Japanese", "ru": "Russian"},
)


def convert(target: Path) -> None:
    """Write the model in llama.cpp's format. conda-forge's package comes without a converter."""
    import gguf
    from huggingface_hub import hf_hub_download
    from safetensors.torch import load_file

    config, tokenizer, chat = (
        json.loads(Path(hf_hub_download(MODEL, name)).read_bytes())
        for name in ("config.json", "tokenizer.json", "tokenizer_config.json")
    )
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    writer = gguf.GGUFWriter(target, "llama")
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(heads["q_proj"])
    writer.add_head_count_kv(heads["k_proj"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])

    vocabulary, special = tokenizer["model"]["vocab"], {token["content"] for token in tokenizer["added_tokens"]}
    tokens = sorted(vocabulary, key=vocabulary.get)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([gguf.TokenType.CONTROL if each in special else gguf.TokenType.NORMAL for each in tokens])
    writer.add_token_merges([m if isinstance(m, str) else " ".join(m) for m in tokenizer["model"]["merges"]])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(chat["chat_template"])

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, tensor in load_file(hf_hub_download(MODEL, "model.safetensors")).items():
        if count := heads.get(name.split(".")[-2]):
            # llama.cpp rotates neighbouring dimensions of a head together, and transformers its two halves.
            tensor = tensor.reshape(count, 2, -1, tensor.shape[1]).swapaxes(1, 2).reshape(tensor.shape)
        numbers = tensor.float() if tensor.ndim == 1 else tensor.half()
        writer.add_tensor(names.get_name(name, try_suffixes=[".weight"]), numbers.numpy())
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


@contextmanager
def llama_server(program: Path, model: Path, log: Path) -> Iterator[str]:
    """A server on a free loopback port. Gives its URL."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    flags = ["--host", "127.0.0.1", "--port", str(port), "--api-key", KEY, "--ctx-size", "2048", "--parallel", "2"]
    with log.open("w") as file, subprocess.Popen([program, "-m", model, *flags], stdout=file, stderr=file) as server:
        try:
            while server.poll() is None:
                with suppress(httpx.TransportError):
                    if httpx.get(f"http://127.0.0.1:{port}/health", trust_env=False).is_success:
                        break
                time.sleep(0.2)
            else:
                sys.exit(f"llama-server did not start:\n{log.read_text()}")
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            server.terminate()


def try_the_client(url: str) -> None:
    posts = list(synthetic.posts(8))
    judge = Judge(MODEL, url, GUIDE, GUIDE.meanings)
    os.environ["LABELSIFT_JUDGE_KEY"] = "a-wrong-key"
    try:
        list(judge.ask([Question(0, "hello")]))
        sys.exit("a wrong key was not noticed")
    except JudgeStoppedError as error:
        print("a wrong key:", error)

    os.environ["LABELSIFT_JUDGE_KEY"] = KEY
    replies = list(judge.ask(Question(post["true"], post["text"]) for post in posts))
    assert all(reply.label and reply.prompt_tokens for reply in replies), replies
    print(f"{len(replies)} answers, all of them labels, {sum(reply.label == reply.key for reply in replies)} right")
    estimate = sum(judge.prompt.estimated_tokens(Question(0, post["text"])) for post in posts)
    print(f"prompt tokens: {sum(reply.prompt_tokens for reply in replies)}, estimated {estimate}")

    [reply] = judge.ask([Question(0, "far too long " * 2_000)])
    assert "too long" in reply.error, reply
    print("a long text:", reply.error)
    [reply] = Judge(MODEL, url, GUIDE, GUIDE.meanings, tags=True).ask([Question(0, "good morning", "buenos días")])
    assert not reply.error, reply
    print("a pair, with tags:", reply)


if __name__ == "__main__":
    kept, work = map(Path, sys.argv[1:])
    if not (kept / "model.gguf").exists():
        convert(kept / "part.gguf")
        (kept / "part.gguf").rename(kept / "model.gguf")
    with llama_server(kept / "llama" / "bin" / "llama-server", kept / "model.gguf", work / "server.log") as address:
        try_the_client(address)
