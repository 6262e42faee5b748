"""Arguments that are not plain tensors: numbers, lists, None."""

import torch
from torch import Tensor, nn


class _Unit(nn.Module):
    """A logistic unit of three inputs, with weights small enough that a ramp does not saturate it."""

    def __init__(self) -> None:
        super().__init__()
        self.linear = nn.Linear(3, 1)
        self.linear.load_state_dict({"weight": torch.tensor([[0.02, -0.03, 0.015]]), "bias": torch.tensor([0.1])})
        self.register_buffer("beta", torch.tensor([0.5]))

    def h(self, x: Tensor) -> Tensor:
        return torch.sigmoid(self.linear(x))


def _row_sums(x: Tensor) -> Tensor:
    return x.sum(dim=1, keepdim=True)


class BuildInIsInstance(_Unit):
    def forward(self, x: Tensor, items: list[Tensor] | Tensor) -> Tensor:
        if isinstance(items, list):
            return self.h(x) - self.beta + items[0] * _row_sums(items[1])
        return self.h(x) - self.beta + items


class BuildInLen(_Unit):
    def forward(self, x: Tensor, items: list[Tensor]) -> Tensor:
        term = items[0] * _row_sums(items[1])
        if len(items) > 2:
            term = term + _row_sums(items[2])
        return self.h(x) - self.beta + term


class SignatureFloat1(_Unit):
    def forward(self, x: Tensor, alpha: float = 2.0) -> Tensor:
        return self.h(x) - alpha * self.beta


class SignatureInt1(_Unit):
    def forward(self, x: Tensor, i: int = 2) -> Tensor:
        return self.h(x) - self.beta + x[:, i : i + 1]


class SignatureInt2(_Unit):
    def forward(self, x: Tensor, i: int = 2) -> Tensor:
        return self.h(x) - self.beta + x[:, i]


class SignatureListFixedLength(_Unit):
    def forward(self, x: Tensor, items: list[Tensor]) -> Tensor:
        return self.h(x) - self.beta + items[0] * _row_sums(items[1])


class SignatureListFixedWithNone(nn.Module):
    def forward(self, items: list[Tensor | None]) -> Tensor:
        total = items[0]
        assert total is not None
        for item in items[1:]:
            if item is not None:
                total += item
        return total


class SignatureListVariableLength(_Unit):
    def forward(self, x: Tensor, items: list[Tensor]) -> Tensor:
        return self.h(x) - self.beta + _row_sums(torch.cat(items, dim=1))


class SignatureShapeAsIndex(_Unit):
    def forward(self, x: Tensor, y: Tensor) -> Tensor:
        return (self.h(x) + x)[:, : y.shape[1]]
