"""Intercepting PyTorch's operators, in their finest ordinary steps."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Callable, Iterator
from typing import Any

from ._conversion import is_torch
from ._operators import OperatorLog, Origin

_this_thread = threading.local()


@contextlib.contextmanager
def unobserved() -> Iterator[None]:
    """Hides the recorder's own operations from every recording."""
    previous, _this_thread.unobserved = getattr(_this_thread, "unobserved", False), True
    try:
        yield
    finally:
        _this_thread.unobserved = previous


@contextlib.contextmanager
def observing(log: OperatorLog, origin: Callable[[], Origin], failures: list[Exception]) -> Iterator[None]:
    """Logs this thread's operators. An error in doing so goes to `failures` and ends the log, but not the program."""
    import torch
    from torch.nn.attention import SDPBackend, sdpa_kernel
    from torch.utils._python_dispatch import TorchDispatchMode

    had_mkldnn, had_fast_path = torch.backends.mkldnn.enabled, torch.backends.mha.get_fastpath_enabled()

    @contextlib.contextmanager
    def logging() -> Iterator[None]:
        try:
            with unobserved():
                yield
        except Exception as error:
            failures.append(error)

    class Observer(TorchDispatchMode):
        supports_higher_order_operators = True  # torch.cond and its like are one step each

        @classmethod
        def ignore_compile_internals(cls) -> bool:
            """Leaves torch.compile working. Without it, torch.cond cannot give its branches gradients."""
            return True

        def __torch_dispatch__(self, op: Any, _types: Any, args: Any = (), kwargs: Any = None) -> Any:
            kwargs = kwargs or {}
            if failures or getattr(_this_thread, "unobserved", False):
                return op(*args, **kwargs)
            operands = _tensors_in([args, kwargs])
            if _is_composite(op, operands):
                with self:
                    return op._op_dk(torch._C.DispatchKey.CompositeImplicitAutograd, *args, **kwargs)
            with logging():
                inputs, written = [log.read(tensor) for tensor in operands], _written_by(op, args, kwargs)
                log.before_writing(written)
            with _mkldnn(had_mkldnn):  # convolutions and matrix products keep their fast kernels
                result = op(*args, **kwargs)
            if not failures:
                with logging():
                    log.add_operator(str(op), origin(), inputs, _tensors_in(result), written)
            return result

    torch.backends.mha.set_fastpath_enabled(False)
    try:
        with sdpa_kernel(SDPBackend.MATH), _mkldnn(False), Observer():  # mkldnn would run a whole LSTM as one step
            yield
    finally:
        torch.backends.mha.set_fastpath_enabled(had_fast_path)


@contextlib.contextmanager
def _mkldnn(enabled: bool) -> Iterator[None]:
    """Unlike torch.backends.mkldnn.flags, leaves the other settings alone."""
    import torch

    previous, torch.backends.mkldnn.enabled = torch.backends.mkldnn.enabled, enabled
    try:
        yield
    finally:
        torch.backends.mkldnn.enabled = previous


def _tensors_in(value: Any) -> list[Any]:
    items = value.values() if isinstance(value, dict) else value if isinstance(value, list | tuple) else ()
    return [value] if is_torch(value) else [tensor for item in items for tensor in _tensors_in(item)]


def _is_composite(op: Any, operands: list[Any]) -> bool:
    """Whether PyTorch defines `op` through other operators. Autograd expands those, but inference mode skips it."""
    import torch

    # Other kinds of tensor may have a kernel of their own for it.
    plain = (
        type(x) in (torch.Tensor, torch.nn.Parameter) and x.layout == torch.strided and not x.is_nested
        for x in operands
    )
    return (
        isinstance(op, torch._ops.OpOverload)
        and torch._C._dispatch_has_kernel(op.name())
        and torch._C._dispatch_has_kernel_for_dispatch_key(op.name(), "CompositeImplicitAutograd")
        and all(plain)
    )


def _written_by(op: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[Any]:
    """The operands whose elements `op` changes. One such as `unsqueeze_` changes only a shape."""
    import torch

    if not isinstance(op, torch._ops.OpOverload) or torch.Tag.inplace_view in op.tags:
        return []
    parameters = op._schema.arguments
    given = dict(zip((parameter.name for parameter in parameters), args, strict=False)) | kwargs
    return _tensors_in([given.get(p.name) for p in parameters if p.alias_info and p.alias_info.is_write])
