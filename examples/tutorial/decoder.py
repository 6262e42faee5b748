"""GPT-2 with its KV cache as plain tensors, which is what an ONNX model takes."""

from typing import Any

import torch
from transformers import AutoModelForCausalLM, DynamicCache

Past = list[tuple[torch.Tensor, torch.Tensor]]  # a key and a value for each layer


class Decoder(torch.nn.Module):
    def __init__(self, source: str) -> None:
        super().__init__()
        self.gpt2: Any = AutoModelForCausalLM.from_pretrained(source, attn_implementation="eager")
        self.eval()

    def empty_past(self, batch: int) -> Past:
        config = self.gpt2.config
        shape = (batch, config.n_head, 0, config.n_embd // config.n_head)
        return [(torch.zeros(shape), torch.zeros(shape)) for _ in range(config.n_layer)]

    def forward(self, input_ids: torch.Tensor, attention_mask: torch.Tensor, past: Past) -> dict[str, Any]:
        cache = DynamicCache()
        for layer, (key, value) in enumerate(past):
            cache.update(key, value, layer)
        logits = self.gpt2(input_ids, attention_mask=attention_mask, past_key_values=cache).logits
        return {"logits": logits, "present": [(layer.keys, layer.values) for layer in cache.layers]}
