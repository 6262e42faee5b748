"""Records four calls of GPT-2 in gpt2/calls. Usage: record_gpt2.py MODEL, a name on the model hub or a folder."""

import sys

import torch
from decoder import Decoder
from transformers import AutoTokenizer

import onnxprobe

TEXTS = [
    "The export runs, but its answers are slightly wrong on every input that we try.",
    "A small cat sat on the wall and looked at the birds in the old garden.",
    "Paris is the capital of France, and Rome is the capital of Italy, I think.",
]
# Batch, cached tokens, new tokens. They vary independently. The first call is the export's example, so none of its
# sizes is 0 or 1. The last two are what generation does: a prompt, and one more token.
SIZES = [(2, 5, 3), (3, 7, 4), (1, 0, 6), (1, 6, 1)]

model = Decoder(sys.argv[1])
tokenizer = AutoTokenizer.from_pretrained(sys.argv[1])
ids = tokenizer(TEXTS, max_length=12, truncation=True, return_tensors="pt").input_ids
mask = torch.ones_like(ids)

with torch.no_grad():
    for batch, cached, new in SIZES:
        past, total = model.empty_past(batch), cached + new
        if cached:
            past = model(ids[:batch, :cached], mask[:batch, :cached], past)["present"]
        with onnxprobe.record(model, "gpt2/calls"):
            model(input_ids=ids[:batch, cached:total], attention_mask=mask[:batch, :total], past=past)
