"""Single operators, dtypes, and sizes that come from other tensors."""

import torch
from torch import Tensor, nn


class AtenAsStrided(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return torch.as_strided(x, (2, 2, 8, 4), (128, 8, 16, 1))


class AtenInterpolate(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return nn.functional.interpolate(x, scale_factor=2.0, mode="bilinear", recompute_scale_factor=False)


class AtenNonZero(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return torch.nonzero(x)


class AtenNonZeroTuple(nn.Module):
    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        rows, columns = torch.nonzero(x, as_tuple=True)
        return rows, columns


class AtenRollPos(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return torch.roll(x, 1, -1)


class AtenRollRelu(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return torch.roll(x, -1, -1).relu()


class ComplexPolar(nn.Module):
    def forward(self, radius: Tensor, angle: Tensor) -> Tensor:
        return torch.polar(radius, angle)


class CreateFromShape(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return torch.ones(x.shape[0], x.shape[1] + 1)


class CreateFromShapeThroughFunction(nn.Module):
    @staticmethod
    def successor(size: int) -> int:
        return size + 1

    def forward(self, x: Tensor) -> Tensor:
        return torch.ones(x.shape[0], self.successor(x.shape[1]))


class CropLastDimensionWithTensorContent(nn.Module):
    def forward(self, x: Tensor, size: Tensor) -> Tensor:
        return x[..., : size[0]]


class CropLastDimensionWithTensorShape(nn.Module):
    def forward(self, x: Tensor, y: Tensor) -> Tensor:
        return x[..., : y.shape[0]]


class TypeBFloat16(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        rounded = x.to(torch.bfloat16)
        return (rounded + rounded).to(torch.float32)
