"""Cuts an `nn.Module` into pipeline stages. PyTorch is imported only once a model is split."""

from __future__ import annotations

import math
import warnings
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, SupportsFloat

from . import _core
from ._arguments import integer

if TYPE_CHECKING:
    from torch import nn
    from torch.distributed.pipelining import SplitPoint

    from ._layers import Layer


@dataclass(frozen=True)
class Split:
    """A model's stages.

    Attributes:
        split_spec: For `torch.distributed.pipelining.pipeline`.
        stages: The names of each stage's layers, in the order that they run.
        costs: The cost of each stage.
        tied: The names of each parameter that several stages hold. Pipelining trains such copies
            apart, unless their gradients are summed.
    """

    split_spec: dict[str, SplitPoint]
    stages: list[list[str]]
    costs: list[float]
    tied: list[list[str]]


def split_model(
    model: nn.Module,
    n_stages: int,
    example_args: tuple[Any, ...] | None = None,
    example_kwargs: Mapping[str, Any] | None = None,
    *,
    costs: Mapping[str, SupportsFloat] | Callable[[str, nn.Module], SupportsFloat] | None = None,
    cut_inside: str | type[nn.Module] | Iterable[str | type[nn.Module]] = (),
) -> Split:
    """Cuts between layers, so that the dearest stage is as cheap as can be. The model is unchanged.

    A layer is a repeated block, or a module without children that is in no such block.

    Args:
        model: It may be on the meta device.
        n_stages: How many stages to make.
        example_args, example_kwargs: Inputs as for `pipeline`. The model runs on them once, which
            shows the order of its layers. Without them that is taken to be the order of
            registration, with a warning unless `nn.Sequential` makes it so.
        costs: A function of a layer's name and module, or costs by name, where a module counts
            towards the layer that holds it. By default, a layer costs its number of parameters.
        cut_inside: Names or classes of blocks that may be cut too.

    Raises:
        ValueError: A name is unknown, a cost is negative or not finite, or the layers are too few.
        TypeError: An argument or a cost is of the wrong type.
    """
    from torch import nn
    from torch.distributed.pipelining import SplitPoint

    if not isinstance(model, nn.Module):
        raise TypeError(f"model is of type {type(model).__name__}, not an nn.Module")
    n_stages = integer("n_stages", n_stages, least=1)
    layers = _ordered_layers(model, example_args, example_kwargs, cut_inside)
    parameters = _parameters(model, layers)
    if costs is None:
        layer_costs = [float(sum(tensor.numel() for tensor in set(held.values()))) for held in parameters]
    else:
        layer_costs = _given_costs(model, layers, costs)

    # A layer at which no stage can begin makes one run with the layer before it.
    firsts = [0, *[at for at, layer in enumerate(layers) if layer.entry is not None and at > 0]]
    runs = [range(first, end) for first, end in zip(firsts, [*firsts[1:], len(layers)], strict=True)]
    run_costs = [(layers[run[0]].name, sum(layer_costs[at] for at in run)) for run in runs]
    paid = sum(cost > 0 for _, cost in run_costs)
    if n_stages > max(paid, 1):
        raise ValueError(
            f"{n_stages} stages are too many for the {paid} parts of the model that cost anything; "
            "repeated blocks stay whole unless cut_inside names them, and no stage begins at a module that runs twice"
        )
    stages: list[list[int]] = [[] for _ in range(n_stages)]
    for run, stage in zip(runs, _core.split(run_costs, n_stages), strict=True):
        stages[stage].extend(run)

    tied = _tied([{name: tensor for at in stage for name, tensor in parameters[at].items()} for stage in stages])
    if tied:
        names = "; ".join(" and ".join(names) for names in tied)
        warnings.warn(f"tied weights are in different stages, so sum their gradients: {names}", stacklevel=2)
    return Split(
        split_spec={str(layers[stage[0]].entry): SplitPoint.BEGINNING for stage in stages[1:]},
        stages=[[layers[at].name for at in stage] for stage in stages],
        costs=[sum(layer_costs[at] for at in stage) for stage in stages],
        tied=tied,
    )


def _ordered_layers(model: nn.Module, args: Any, kwargs: Any, cut_inside: Any) -> list[Layer]:
    from . import _layers

    if not isinstance(args, tuple | None):
        raise TypeError(f"example_args is of type {type(args).__name__}, not a tuple")
    if not isinstance(kwargs, Mapping | None):
        raise TypeError(f"example_kwargs is of type {type(kwargs).__name__}, not a mapping")
    is_many = isinstance(cut_inside, Iterable) and not isinstance(cut_inside, str)
    blocks = list(cut_inside) if is_many else [cut_inside]
    classes = tuple(block for block in blocks if isinstance(block, type))
    names = [_module_name(model, "cut_inside", block) for block in blocks if not isinstance(block, type)]

    def is_opened(name: str, module: nn.Module) -> bool:
        return isinstance(module, classes) or any(_layers.is_in(inner, name) for inner in names)

    layers = list(_layers.find(model, is_opened))
    if not layers:
        raise ValueError(f"the model, a {type(model).__name__}, has no submodules to make stages of")
    if args is not None or kwargs is not None:
        return _layers.as_run(model, layers, args or (), kwargs or {})
    if not _layers.is_sequential(model, layers):
        warnings.warn("taking the layers to run as they were registered; pass example_args to be sure", stacklevel=3)
    return _layers.as_registered(model, layers)


def _module_name(model: nn.Module, argument: str, name: object) -> str:
    if not isinstance(name, str):
        raise TypeError(f"{argument} has {name!r}, which is not the name of a module")
    try:
        model.get_submodule(name)
    except AttributeError:
        raise ValueError(f"{argument} has {name!r}, which names no module") from None
    return name


def _holders(layers: list[Layer]) -> Callable[[str], int | None]:
    """Makes a function that finds the layer that is or holds a name."""
    numbers = {layer.name: number for number, layer in enumerate(layers)}

    def holder(name: str) -> int | None:
        while name and name not in numbers:
            name = name.rpartition(".")[0]
        return numbers.get(name)

    return holder


def _parameters(model: nn.Module, layers: list[Layer]) -> list[dict[str, nn.Parameter]]:
    """Each layer's parameters. Those of a module around layers go to the first of them."""
    from ._layers import is_in

    holder = _holders(layers)
    held: list[dict[str, nn.Parameter]] = [{} for _ in layers]
    for name, tensor in model.named_parameters(remove_duplicate=False):
        number = holder(name)
        if number is None:
            outer = name.rpartition(".")[0]
            number = next((at for at, layer in enumerate(layers) if is_in(layer.name, outer)), 0)
        held[number][name] = tensor
    return held


def _given_costs(model: nn.Module, layers: list[Layer], costs: object) -> list[float]:
    if isinstance(costs, Mapping):
        holder, totals = _holders(layers), [0.0] * len(layers)
        for name, cost in costs.items():
            number = holder(_module_name(model, "costs", name))
            if number is None:
                raise ValueError(f"costs has {name!r}, which may be cut; give the costs of its layers")
            totals[number] += _cost(name, cost)
        return totals
    if callable(costs):
        return [_cost(layer.name, costs(layer.name, layer.module)) for layer in layers]
    raise TypeError(f"costs is of type {type(costs).__name__}, not a mapping or a function")


def _cost(name: str, value: Any) -> float:
    if not isinstance(value, SupportsFloat):
        raise TypeError(f"layer {name!r} has the cost {value!r}, which is not a number")
    try:
        cost = float(value)
    except OverflowError:
        cost = math.inf
    except (TypeError, ValueError, RuntimeError) as why:
        raise TypeError(f"layer {name!r} has the cost {value!r}, which is not one number") from why
    if not 0 <= cost < math.inf:
        raise ValueError(f"layer {name!r} has the cost {cost}, which is negative or not finite")
    return cost


def _tied(stages: list[dict[str, nn.Parameter]]) -> list[list[str]]:
    places: dict[nn.Parameter, dict[str, int]] = {}
    for stage, held in enumerate(stages):
        for name, tensor in held.items():
            places.setdefault(tensor, {})[name] = stage
    return [list(names) for names in places.values() if len(set(names.values())) > 1]
