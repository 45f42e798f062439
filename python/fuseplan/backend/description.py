"""Writes a group of nodes as one fusion. Groups that do the same get the same text, and so share their kernels."""

import re
from collections import Counter
from dataclasses import dataclass
from typing import Any

import torch
from torch.fx import Node
from torch.fx.node import map_arg

from fuseplan.backend import sizes
from fuseplan.backend.expressions import Call
from fuseplan.backend.operations import FREE, OPERATIONS, Role, operation_of
from fuseplan.backend.sizes import Symbols, UnsupportedError
from fuseplan.backend.terms import COMPUTED, MOST_RANK, READ, TYPE_NAMES, Term, require

MOST_WORDS_IN_NAME = 5


@dataclass
class Description:
    text: str
    inputs: list[Node]
    symbols: list[Any]  # The arguments after the inputs: sizes that no input's shape shows.


def is_host_scalar(value: Any) -> bool:
    """Such a tensor may meet those on a GPU, and is passed as a number."""
    return isinstance(value, torch.Tensor) and value.ndim == 0 and value.device.type == "cpu"


def word_for(node: Node) -> str:
    word: str = node.target._opname.strip("_")
    return {"convert_element_type": "cast", "to_copy": "cast"}.get(word, word)


class Writer:
    def __init__(self, symbols: Symbols, roles: dict[Node, Role], members: list[Node]) -> None:
        self.symbols, self.roles, self.members = symbols, roles, set(members)
        self.terms: dict[Node, Term] = {}
        self.parameters: dict[Node, str] = {}
        self.symbol_names: dict[Any, str] = {}
        self.lines: list[str] = []
        self.counts: Counter[str] = Counter()

    def size(self, size: Any) -> str:
        require(self.symbols.knows(size))
        return sizes.fold(size, self.leaf, lambda name, left, right: sizes.OPERATORS[name][0].format(left, right))

    def leaf(self, leaf: Any) -> str:
        if isinstance(leaf, int):
            return str(leaf)
        return self.symbol_names.setdefault(leaf, f"S{len(self.symbol_names)}")

    def tensor(self, text: str, value: Any) -> Term:
        require(isinstance(value, torch.Tensor) and value.layout == torch.strided and value.dtype in READ)
        require(value.ndim <= MOST_RANK and not value.is_neg() and not value._is_zerotensor())
        return Term(text, value, tuple(self.size(size) for size in value.shape))

    def parameter(self, node: Node) -> Term:
        name, value = f"x{len(self.parameters)}", node.meta.get("val")
        number_types = {torch.SymInt: "int", torch.SymFloat: "float", torch.SymBool: "bool"}
        if type(value) in number_types:
            self.parameters[node] = f"{name}: {number_types[type(value)]}"
            return Term(name, value)
        term = self.tensor(name, value)
        if is_host_scalar(value):
            kind = "float" if term.dtype.is_floating_point else "bool" if term.dtype == torch.bool else "int"
            self.parameters[node] = f"{name}: {kind}"
            return self.tensor(f"{TYPE_NAMES[term.dtype]}({name})", value)
        self.parameters[node] = f"{name}: {TYPE_NAMES[term.dtype]}[{', '.join(term.sizes) or '()'}]"
        return term

    def repeats(self, node: Node) -> bool:
        """Whether a free node is written here. A view of an input is not, if that would hide its sizes in products."""
        viewed = node
        while self.roles.get(viewed) is Role.VIEW:
            viewed = viewed.args[0]
        if viewed in self.members or self.roles.get(viewed) is Role.CONSTANT:
            return True
        return not any(sizes.is_compound(size) for size in node.args[0].meta["val"].shape)

    def term(self, node: Node) -> Term | int:
        if self.symbols.gives(node):
            found = sizes.expression(node.meta["val"])
            return found if isinstance(found, int) else Term(self.size(found), node.meta["val"])
        if node not in self.terms:
            inside = node in self.members or (self.roles.get(node) in FREE and self.repeats(node))
            self.terms[node] = self.statement(node) if inside else self.parameter(node)
        return self.terms[node]

    def statement(self, node: Node) -> Term:
        named = {}
        for position, argument in enumerate(node.target._schema.arguments):
            default = node.kwargs.get(argument.name, argument.default_value)
            named[argument.name] = map_arg(node.args[position] if position < len(node.args) else default, self.term)
        require(not named.get("pin_memory"))
        word = word_for(node)
        out = self.tensor(f"{word}_{self.counts[word]}", node.meta.get("val"))
        self.counts[word] += 1
        self.lines.append(f"{out} = {OPERATIONS[node.target.name()].write(Call(out, named))}")
        return out


def role_of(node: Node, symbols: Symbols, device_type: str) -> Role | None:
    """None for a node that stays with PyTorch."""
    operation = operation_of(node)
    out = node.meta.get("val")
    if operation is None or not isinstance(out, torch.Tensor) or out.device.type != device_type:
        return None
    try:
        for value in (each.meta.get("val") for each in node.all_input_nodes):
            require(not isinstance(value, torch.Tensor) or value.device == out.device or is_host_scalar(value))
        require(out.layout == torch.strided and (operation.role is Role.VIEW or out.dtype in COMPUTED))
        if operation.role not in FREE:
            # Later views count on the layout that was traced, so it has to be one that can be allocated and written.
            require(sizes.expression(out.storage_offset()) == 0 and all(map(symbols.knows, out.stride())))
            axes = zip(map(sizes.expression, out.shape), map(sizes.expression, out.stride()), strict=True)
            require(
                all(size in (0, 1) or stride != 0 for size, stride in axes) or 0 in map(sizes.expression, out.shape)
            )
        Writer(symbols, {}, [node]).term(node)
    except UnsupportedError:
        return None
    return operation.role


def describe(members: list[Node], results: list[Node], symbols: Symbols, roles: dict[Node, Role]) -> Description:
    writer = Writer(symbols, roles, members)
    for node in members:
        writer.term(node)
    body = [*writer.lines, "return " + ", ".join(str(writer.terms[node]) for node in results)]
    inputs, parameters = list(writer.parameters), list(writer.parameters.values())

    shapes = [node.meta["val"].shape for node in inputs if isinstance(node.meta["val"], torch.Tensor)]
    shown = {sizes.expression(size) for shape in shapes for size in shape}
    words = set(re.findall(r"\w+", " ".join(parameters + body)))
    hidden = {symbol: name for symbol, name in writer.symbol_names.items() if name in words and symbol not in shown}
    parameters += [f"{name}: int" for name in hidden.values()]

    name = "_".join(["fused", *list(dict.fromkeys(map(word_for, members)))[:MOST_WORDS_IN_NAME]])
    # A `def` with no parameters would be a helper.
    head = [f"def {name}(", *(f"    {each}," for each in parameters or ["unused: int = 0"]), "):"]
    return Description("\n".join([*head, *(f"    {line}" for line in body), ""]), inputs, list(hidden))
