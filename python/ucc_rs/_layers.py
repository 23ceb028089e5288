"""Sees an `nn.Module` as a row of layers, which are the parts that a split keeps whole."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

import torch
from torch import nn

_CONTAINERS = (nn.Sequential, nn.ModuleList, nn.ModuleDict)


@dataclass
class Layer:
    name: str
    module: nn.Module
    # The module before which a stage may begin. PyTorch cuts at every call of it, so it must have one.
    entry: str | None = None


def is_in(name: str, outer: str) -> bool:
    return not outer or name == outer or name.startswith(outer + ".")


def find(module: nn.Module, is_opened: Callable[[str, nn.Module], bool], prefix: str = "") -> Iterator[Layer]:
    """The layers of `module` as they were registered. `is_opened` tells which blocks may be cut."""
    children = {name: child for name, child in module._modules.items() if child is not None}
    kinds = {name: _kind(child, module) for name, child in children.items()}
    counts = Counter(kinds.values())
    for name, child in children.items():
        is_block = isinstance(module, nn.ModuleList) or counts[kinds[name]] > 1
        is_whole = _uses_children_uncalled(child) or (is_block and not _is_stack(child, module))
        if child._modules and (not is_whole or is_opened(prefix + name, child)):
            yield from find(child, is_opened, f"{prefix}{name}.")
        else:
            yield Layer(prefix + name, child)


def _kind(child: nn.Module, parent: nn.Module) -> tuple[type, ...]:
    """What the repeats of a block share. An encoder and a decoder may be of one class, but differ within."""
    return (type(child),) if isinstance(parent, _CONTAINERS) else tuple(map(type, child.modules()))


def _is_stack(child: nn.Module, parent: nn.Module) -> bool:
    """Whether `child` is a row of blocks, as each of `encoders` and `decoders` is, and no block itself."""
    is_row = isinstance(child, _CONTAINERS) and len(set(map(type, child.children()))) == 1
    return is_row and not isinstance(parent, _CONTAINERS)


def _uses_children_uncalled(module: nn.Module) -> bool:
    return isinstance(module, nn.MultiheadAttention) or nn.utils.parametrize.is_parametrized(module)


def _entries(name: str, module: nn.Module) -> Iterator[tuple[str, nn.Module]]:
    """The outermost modules of a layer that can be called, which a `ModuleList` cannot."""
    if type(module).forward is not nn.Module.forward and not isinstance(module, nn.ParameterList | nn.ParameterDict):
        yield name, module
    else:
        for inner, child in module.named_children():
            yield from _entries(f"{name}.{inner}", child)


def is_sequential(model: nn.Module, layers: list[Layer]) -> bool:
    """Whether the layers are sure to run as they were registered."""
    paths = (layer.name.split(".") for layer in layers)
    parents = {".".join(path[:depth]) for path in paths for depth in range(len(path))}
    return all(type(model.get_submodule(name)).forward is nn.Sequential.forward for name in parents)


def as_registered(model: nn.Module, layers: list[Layer]) -> list[Layer]:
    """Gives the layers their entries, supposing that a module runs once for each name that it has."""
    uses = Counter(module for _, module in model.named_modules(remove_duplicate=False))
    for layer in layers:
        for name, module in _entries(layer.name, layer.module):
            layer.entry = name if uses[module] == 1 else None
            break
    return layers


def as_run(model: nn.Module, layers: list[Layer], args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> list[Layer]:
    """Runs the model once, orders the layers by their first calls, and gives them their entries."""
    owners: dict[nn.Module, tuple[int, str]] = {}
    for number, layer in enumerate(layers):
        for name, module in _entries(layer.name, layer.module):
            owners.setdefault(module, (number, name))
    calls = _record_calls(model, list(owners), args, kwargs)
    counts = Counter(module for module, _ in calls)
    starts: dict[int, int] = {}
    for time, (module, is_nested) in enumerate(calls):
        number, name = owners[module]
        if starts.setdefault(number, time) == time and counts[module] == 1 and not is_nested:
            layers[number].entry = name
    # A layer that is never called may still lend its weights. It stays behind the one registered before it.
    for number in range(len(layers)):
        starts.setdefault(number, starts.get(number - 1, -1))
    return [layers[number] for number in sorted(starts, key=lambda number: (starts[number], number))]


def _record_calls(
    model: nn.Module, modules: list[nn.Module], args: tuple[Any, ...], kwargs: Mapping[str, Any]
) -> list[tuple[nn.Module, bool]]:
    """Each call of one of `modules`, and whether another was under way. Buffers and random state are kept."""
    calls: list[tuple[nn.Module, bool]] = []
    depth = 0

    def enter(module: nn.Module, _args: object) -> None:
        nonlocal depth
        calls.append((module, depth > 0))
        depth += 1

    def leave(*_: object) -> None:
        nonlocal depth
        depth -= 1

    gpus = {tensor.device.index for tensor in model.parameters() if tensor.is_cuda}
    with ExitStack() as hooks, torch.no_grad(), torch.random.fork_rng(gpus):
        for module in modules:
            hooks.enter_context(module.register_forward_pre_hook(enter))
            hooks.enter_context(module.register_forward_hook(leave))
        buffers = {name: buffer.clone() for name, buffer in model.named_buffers()}
        torch.func.functional_call(model, buffers, args, dict(kwargs))
    return calls
