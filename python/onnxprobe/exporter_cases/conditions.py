"""Branches through torch.cond."""

import torch
from torch import Tensor, nn


class ControlFlowCond(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return torch.cond(x.sum() > 0, lambda x: x.sin(), lambda x: x.cos(), (x,))


class ControlFlowCond2Inputs(nn.Module):
    def forward(self, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        return torch.cond(x.sum() > 0, lambda x, y: (x.sin(), x.cos() + y), lambda x, y: (x.cos(), x.sin() + y), (x, y))


class ControlFlowCond2Outputs(nn.Module):
    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        return torch.cond(x.sum() > 0, lambda x: (x.sin(), x.cos()), lambda x: (x.cos(), x.sin()), (x,))


class ControlFlowCondConstant(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return torch.cond(
            x.sum() > 0, lambda x: x.sin() - torch.ones(x.shape), lambda x: x.cos() + torch.ones(1, 1024), (x,)
        )


class ControlFlowCondIdentity_153832(nn.Module):
    def forward(self, x: Tensor, y: Tensor) -> Tensor:
        return torch.cond(x.sum() > 0, lambda x: x.abs() + 1, lambda x: x, (x,)) + y


class _ScaleOrShrink(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.q = nn.Parameter(torch.tensor([100.0]))

    def forward(self, x: Tensor) -> Tensor:
        return torch.cond(x.abs().sum() > 100, lambda x: x * self.q, lambda x: x / self.q, (x,))


class ControlFlowCondNestedModule(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.p = nn.Parameter(torch.tensor([42.0]))
        self.child = _ScaleOrShrink()

    def forward(self, x: Tensor) -> Tensor:
        return torch.cond(x.sum() > 0, lambda x: self.child(x), lambda x: x - self.p, (x,))


class ControlFlowCondNonZero(nn.Module):
    def forward(self, tokens: Tensor, features: Tensor, vocabulary: int) -> tuple[Tensor, Tensor, Tensor]:
        def with_features(tokens: Tensor, vocabulary: int) -> tuple[Tensor, Tensor, Tensor]:
            tokens = tokens.reshape(-1, tokens.shape[-1])
            rows, columns = torch.nonzero((tokens < 0) & (tokens > -(10**9)), as_tuple=True)
            return tokens.clamp(0, vocabulary), rows.clone(), columns.clone()

        def without_features(tokens: Tensor, vocabulary: int) -> tuple[Tensor, Tensor, Tensor]:
            rows, columns = torch.nonzero(torch.zeros(1, 1, dtype=torch.bool), as_tuple=True)
            return tokens.clone(), rows.clone(), columns.clone()

        return torch.cond(features.numel() > 0, with_features, without_features, (tokens, vocabulary))


class ControlFlowNestCond(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        def positive(x: Tensor) -> Tensor:
            return torch.cond(x.sum() < 0, lambda x: x.sin(), lambda x: x.cos(), (x,))

        return torch.cond(x.sum() > 0, positive, lambda x: -x, (x,))
