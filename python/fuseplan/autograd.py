"""Direct calls on PyTorch tensors whose derivatives are being tracked. A gradient is given or refused, never dropped.

The parameters of a backward step are filled by name: with the forward step's parameters, its results, and `grad_NAME`
for the gradient of its result NAME. It returns `grad_NAME` for each parameter NAME that it has a gradient for.
"""

from typing import Any

import torch
from torch.autograd import forward_ad

from fuseplan.errors import InputError
from fuseplan.fusions import Fusion


def attend(fusion: Fusion, arguments: tuple[Any, ...], out: tuple[Any, ...]) -> Any:
    """The results of a call that autograd records, or NotImplemented for one that can go on as it is."""
    named = [(name, value) for (name, _, _), value in zip(fusion._parameters(), arguments, strict=True)]
    tensors = [(name, value) for name, value in named + [("out", each) for each in out] if torch.is_tensor(value)]
    for name, tensor in tensors:
        if tensor.is_neg():
            raise InputError(f"'{name}' is a lazily negated view, whose memory has the other sign; call resolve_neg()")
        if forward_ad.unpack_dual(tensor).tangent is not None:
            raise InputError(f"'{name}' has a forward-mode tangent, which '{fusion.name}' can't carry on")
    tracked = next((name for name, tensor in tensors if tensor.requires_grad), None)
    if tracked is None or not torch.is_grad_enabled():
        return NotImplemented

    def refusal(fault: str, remedy: str) -> InputError:
        return InputError(
            f"'{tracked}' requires a gradient, but {fault}; {remedy}, or, if none is wanted, use torch.no_grad()"
        )

    if fusion.backward is None:
        raise refusal(f"'{fusion.name}' has no backward step", "give it one with backward=")
    if out:
        raise refusal("a call with out= can't be differentiated", "leave out= out")
    with torch.no_grad():
        result_names, updated = fusion._written_names(arguments)
    if updated:
        raise refusal(f"'{fusion.name}' updates '{updated[0]}' in place", "return a new tensor")
    return Step.apply(fusion, result_names, *arguments)


class Step(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(context: Any, fusion: Fusion, result_names: list[str], *arguments: Any) -> Any:
        step = fusion.backward
        assert step is not None
        returned = fusion(*arguments)
        parameters = fusion._parameters()
        known = {
            name: default if value is None else value
            for (name, _, default), value in zip(parameters, arguments, strict=True)
        }
        known |= zip(result_names, as_tuple(returned), strict=True)
        context.step, context.gradient_names = step, [f"grad_{name}" for name in result_names]
        for name, _, default in step._parameters():
            if default is None and name not in known and name not in context.gradient_names:
                raise InputError(
                    f"the backward step '{step.name}' takes '{name}', but '{fusion.name}' has only "
                    + ", ".join([*known, *context.gradient_names])
                )
        wanted = {name: known[name] for name, _, _ in step._parameters() if name in known}
        context.numbers = {name: value for name, value in wanted.items() if not torch.is_tensor(value)}
        context.saved_names = [name for name in wanted if name not in context.numbers]
        context.save_for_backward(*(wanted[name] for name in context.saved_names))
        context.parameter_names = [name for name, _, _ in parameters]
        # A result whose gradient the step does not take must not get one, so that case has to be seen.
        context.set_materialize_grads(False)
        context.forms = [(result.shape, result.dtype, result.device) for result in as_tuple(returned)]
        return returned

    @staticmethod
    def backward(context: Any, *gradients: Any) -> tuple[Any, ...]:
        step: Fusion = context.step
        taken = [name for name, _, _ in step._parameters()]
        known = context.numbers | dict(zip(context.saved_names, context.saved_tensors, strict=True))
        for name, gradient, (shape, dtype, device) in zip(
            context.gradient_names, gradients, context.forms, strict=True
        ):
            if name in taken:
                known[name] = (
                    torch.zeros((), dtype=dtype, device=device).expand(shape) if gradient is None else gradient
                )
            elif gradient is not None:
                raise InputError(
                    f"the backward step '{step.name}' does not take '{name}'; add it, or detach that result"
                )
        arguments = tuple(known.get(name) for name in taken)
        # Under create_graph this call is recorded in its turn, by the step's own backward step.
        found = dict(zip(step._written_names(arguments)[0], as_tuple(step(*arguments)), strict=True))
        answers = []
        for name, needed in zip(context.parameter_names, context.needs_input_grad[2:], strict=True):
            if needed and f"grad_{name}" not in found:
                raise InputError(
                    f"'{name}' requires a gradient, but the backward step '{step.name}' returns no 'grad_{name}'"
                )
            answers.append(found[f"grad_{name}"] if needed else None)
        return None, None, *answers


def as_tuple(returned: Any) -> tuple[Any, ...]:
    return returned if isinstance(returned, tuple) else () if returned is None else (returned,)
