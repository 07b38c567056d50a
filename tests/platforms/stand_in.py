"""A device for machines with no GPU, as strict as CUDA and Apple's MPS together.

Its tensors are computed on the CPU, but they do not turn into arrays, do not mix with the CPU's, and are
never float64. A process can register only one such device, and keeps it.
"""

import torch
from torch.utils._pytree import tree_leaves, tree_map
from torch.utils.backend_registration import _setup_privateuseone_for_python_backend

NAME = "standin"
aten = torch.ops.aten
# As on CUDA, the indices of these may be on the CPU.
INDEXING = aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_


class OnDevice(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, held):
        if held.dtype is torch.float64:
            raise TypeError("this device has no float64")
        made = torch.Tensor._make_wrapper_subclass(
            cls, held.shape, held.stride(), held.storage_offset(), dtype=held.dtype, device=f"{NAME}:0"
        )
        made.held = held
        return made

    def __repr__(self):
        return f"OnDevice({self.held})"

    def numpy(self, *, force=False):
        if not force:
            raise TypeError(f"can't convert {NAME}:0 device type tensor to numpy")
        return self.detach().cpu().numpy()

    def tolist(self):
        return self.detach().cpu().tolist()

    @classmethod
    def __torch_dispatch__(cls, operation, types, arguments=(), options=None):
        return run(operation, *arguments, **options or {})


def run(operation, *arguments, **options):
    tensors = [each for each in tree_leaves((arguments, options)) if isinstance(each, torch.Tensor)]
    strays = [each for each in tensors if not isinstance(each, OnDevice) and each.ndim]
    is_indexing = operation.overloadpacket in INDEXING and isinstance(arguments[0], OnDevice)
    is_copy = operation.overloadpacket in (aten.copy_, aten._to_copy, aten._copy_from)
    if not is_copy and any(not is_indexing or each.is_floating_point() for each in strays):
        raise RuntimeError(f"{operation}: expected all tensors to be on the same device")
    stays = (options.get("device") or torch.device(NAME)).type == NAME
    if options.get("device"):
        options["device"] = torch.device("cpu")
    held, options = tree_map(
        lambda each: each.held if isinstance(each, OnDevice) else each, (arguments, options)
    )
    given = {id(getattr(each, "held", each)): each for each in tensors if operation._schema.is_mutable}

    def placed(each):
        if id(each) in given:
            return given[id(each)]
        return OnDevice(each) if stays and isinstance(each, torch.Tensor) else each

    return tree_map(placed, operation(*held, **options))


def lstm_cell(from_input, from_hidden, cell, *biases):
    keep, forget, new, show = (from_input + from_hidden + sum(biases)).chunk(4, -1)
    cell = forget.sigmoid() * cell + keep.sigmoid() * new.tanh()
    return show.sigmoid() * cell.tanh(), cell, cell


def keeping_parameters(module, *where, _to=torch.nn.Module.to, **options):
    """`module.to`, which keeps the parameters that an optimiser holds, as it does between CPU and GPU."""
    torch.__future__.set_swap_module_params_on_conversion(True)
    try:
        return _to(module, *where, **options)
    finally:
        torch.__future__.set_swap_module_params_on_conversion(False)


def register():
    _setup_privateuseone_for_python_backend(NAME)
    torch.standin.get_amp_supported_dtype = lambda: [torch.bfloat16]
    torch.nn.Module.to = keeping_parameters
    register.library = library = torch.library.Library("aten", "IMPL")
    for factory in aten.empty.memory_format, aten.empty_strided.default, aten.arange.start_step:
        library.impl(
            factory, lambda *given, _made=factory, **named: run(_made, *given, **named), "PrivateUse1"
        )
    library.impl("_copy_from", lambda source, to, _=False: run(aten.copy_.default, to, source), "PrivateUse1")
    library.impl("_thnn_fused_lstm_cell", lstm_cell, "AutogradPrivateUse1")  # The CPU has no such kernel.
    return torch.device(NAME, 0)
