"""Loops through scan. Its steps may not return one tensor twice, nor an operand itself, hence the clones."""

import torch
from torch import Tensor, nn
from torch._higher_order_ops.scan import scan


class ControlFlowScan(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        def step(total: Tensor, row: Tensor) -> tuple[Tensor, Tensor]:
            total = total + row
            return total, total.clone()

        return scan(step, torch.zeros(3), x)[0]


class ControlFlowScan2Carried(nn.Module):
    def forward(self, x: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        def step(state: list[Tensor], rows: list[Tensor]) -> tuple[list[Tensor], list[Tensor]]:
            total, product = state[0] + rows[0], state[1] * rows[1]
            return [total, product], [total.clone(), product.clone()]

        last, every = scan(step, [torch.zeros(4), torch.ones(4)], [x, 2 * x])
        return last[0], last[1], every[0], every[1]


def _squared_distances(points: Tensor, point: Tensor) -> Tensor:
    difference = points - point.unsqueeze(0)
    return (difference * difference).sum(dim=1)


class ControlFlowScanCDist(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return scan(lambda points, row: (points.clone(), _squared_distances(points, row) ** 0.5), x, x)[1]


class ControlFlowScanCDist2(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        points = x.clone()
        return scan(lambda dummy, row: (dummy.clone(), _squared_distances(points, row).sqrt()), torch.zeros(1), x)[1]


class ControlFlowScanCDistXY(nn.Module):
    def forward(self, x: Tensor, y: Tensor) -> Tensor:
        return scan(lambda points, row: (points.clone(), _squared_distances(points, row).sqrt()), y, x)[1]


class ControlFlowScanDecomposition_151564(nn.Module):
    def forward(self, x: Tensor, lengths: Tensor) -> Tensor:
        if torch.compiler.is_exporting():
            # Only the low-level operator scans without a state.
            return torch.ops.higher_order.scan(self.pad_row, [], [x, lengths], ())[0]
        padded = torch.zeros_like(x)
        for i in range(x.shape[0]):
            padded[i, : lengths[i]] = x[i, : lengths[i]]
        return padded

    @staticmethod
    def pad_row(row: Tensor, length: Tensor) -> tuple[Tensor]:
        end = length.item()
        torch._check(end > 1)
        torch._check(end < row.shape[0])
        padded = torch.zeros_like(row)
        padded[:end] = row[:end]
        return (padded,)


class ControlFlowScanInplace_153705(nn.Module):
    def forward(self, x: Tensor, y: Tensor) -> Tensor:
        def step(distances: Tensor, index: Tensor, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
            i = index.item()
            distances = distances.clone()
            distances[i, :] = _squared_distances(y, x[i, :])
            return distances, index.clone()

        # The wrapper would compile the step even in eager mode, and refuse it there too.
        blank = torch.empty(x.shape[0], y.shape[0])
        return torch.ops.higher_order.scan(step, [blank], [torch.arange(x.shape[0])], (x, y))[0]
