"""Writes into inputs and into views."""

import torch
from torch import Tensor, nn


class _WithOnes(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.ones = torch.ones(1, 4)  # neither a parameter nor a buffer


class InplaceAdd(_WithOnes):
    def forward(self, x: Tensor) -> Tensor:
        x += self.ones
        return x


class InplaceAdd2(_WithOnes):
    def forward(self, x: Tensor) -> Tensor:
        x.add_(self.ones)
        return x


class InplaceAdd_Mul(_WithOnes):
    def forward(self, x: Tensor) -> Tensor:
        x.add_(self.ones)
        return x * 2


class InplaceCloneAdd_(_WithOnes):
    def forward(self, x: Tensor) -> Tensor:
        copy = x.clone()
        copy.add_(self.ones)
        return copy


class InplaceSetItemEllipsis_1(nn.Module):
    def __init__(self, width: int = 4) -> None:
        super().__init__()
        self.blank = torch.zeros(1, 8192, width)

    def forward(self, index: Tensor, update: Tensor) -> Tensor:
        result = self.blank.clone()
        result[..., index] = update
        return result


class InplaceSetItemEllipsis_2(InplaceSetItemEllipsis_1):
    def __init__(self) -> None:
        super().__init__(width=6)


class InplaceSetItemMask(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        x[x.to(torch.bool)] = 2
        return x


class InplaceSetItemSquare(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        x[:2, :3] = 1
        return x


class InplaceSetItemSquareAdd(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        x[:2, :3] = 1
        return x + 2


class InplaceSetItemSquareAdd2(nn.Module):
    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        x[:2, :3] = 1
        return x + 2, x + 3
