"""The PyTorch twin of each case in include/onnxprobe/eval/cases/: same name, same parameter names, same weights."""

from torch import nn

from . import conditions, inplace, operators, scans, signatures

CASES: dict[str, type[nn.Module]] = {
    name: module
    for family in (operators, conditions, scans, inplace, signatures)
    for name, module in vars(family).items()
    if isinstance(module, type) and module.__module__ == family.__name__ and not name.startswith("_")
}
