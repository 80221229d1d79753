"""The logits that `transformers` gives for tiny models of each kind, for `scripts/make_fixtures llm`."""

import json
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor
from transformers import AutoConfig, AutoModelForCausalLM

SHAPE = {"hidden_size": 8, "intermediate_size": 5, "num_hidden_layers": 2, "num_attention_heads": 2, "vocab_size": 7}
LLAMA3 = {"factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0, "original_max_position_embeddings": 32}
KINDS: list[dict[str, Any]] = [
    {
        "model_type": "llama",
        "attention_bias": True,
        "mlp_bias": True,
        "rope_scaling": {"type": "linear", "factor": 3.0},
    },
    {
        "model_type": "llama",
        "num_key_value_heads": 1,
        "head_dim": 8,
        "tie_word_embeddings": True,
        "rope_theta": 50.0,
        "rope_scaling": {"rope_type": "llama3"} | LLAMA3,
    },
    {"model_type": "qwen2", "num_attention_heads": 4, "num_key_value_heads": 2, "head_dim": 4, "rms_norm_eps": 0.1},
    {"model_type": "mistral", "num_key_value_heads": 2, "rope_parameters": {"rope_type": "default", "rope_theta": 9.0}},
]


def cases(noise: Callable[..., Tensor]) -> Iterator[dict[str, Any]]:
    for kind in KINDS:
        config = json.dumps(SHAPE | kind)
        model = AutoModelForCausalLM.from_config(AutoConfig.for_model(**json.loads(config)), dtype=torch.float64)
        weights = dict(model.named_parameters())
        for weight in weights.values():
            weight.data = noise(*weight.shape) / 2
        tokens = torch.randint(7, (1, 12))
        yield {
            "function": "causal_lm",
            "config": config,
            "tokens": tokens,
            "logits": model(tokens).logits[0, -1],
        } | weights
