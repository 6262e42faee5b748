"""Which modules compute something else in training mode than their export does."""

from __future__ import annotations

from typing import Any

# What PyTorch and transformers call the rate of the dropout that an attention module applies by itself.
_ATTENTION_DROPOUT_RATES = ("dropout", "attention_dropout", "dropout_p", "dropout_prob")


def depends_on_training(module: Any) -> bool:
    from torch import nn

    if isinstance(module, nn.modules.dropout._DropoutNd):
        return module.p > 0
    if isinstance(module, nn.modules.batchnorm._NormBase):  # batch and instance normalisation
        return module.track_running_stats
    if isinstance(module, nn.RNNBase):
        return module.dropout > 0 and module.num_layers > 1  # its dropout lies between layers
    if isinstance(module, nn.MultiheadAttention) or "Attention" in type(module).__name__:
        rates = (getattr(module, name, None) for name in _ATTENTION_DROPOUT_RATES)
        return any(isinstance(rate, int | float) and rate > 0 for rate in rates)
    return False
