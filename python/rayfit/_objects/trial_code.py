"""Finds the Train run or RLlib algorithm that a training function starts, without running the function."""

from __future__ import annotations

import ast
import builtins
import inspect
import operator
import textwrap
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from types import CodeType, FunctionType, ModuleType
from typing import Any

from . import parameters, rllib, train
from .account import Account, closure, descends

_OPERATORS: dict[type, Callable[[Any, Any], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
}
_HARMLESS = (dict, int, float, bool, min, max)


class _Unknown(Exception):
    """Only running the function would tell."""


@dataclass
class TrialCode:
    # The globals, closure and `with_parameters` values that the function names.
    known: dict[str, Any] = field(default_factory=dict)
    names: set[str] = field(default_factory=set)
    tree: ast.FunctionDef | None = None

    @property
    def may_start_work(self) -> bool:
        return self._trains or self._builds

    @property
    def may_make_dataset(self) -> bool:
        return "ray.data" in self.names or {"ray", "data"} <= self.names or "map_batches" in self.names

    @property
    def _builds(self) -> bool:
        names_one = any(descends(each, "ray.rllib", "Algorithm") for each in self.known.values())
        return names_one or bool(self.names & {"build", "build_algo"})

    @property
    def _trains(self) -> bool:
        mentions = any(name.endswith("Trainer") or name == "ScalingConfig" for name in self.names)
        return "fit" in self.names and (mentions or any(map(train.accepts, self.known.values())))

    def starts(self, account: Account, settings: dict[str, Any]) -> list[Any]:
        at_hand = [*self.known.values(), *settings.values()]
        if self._trains:
            try:
                runs = list(self._written(settings)) or list(filter(train.accepts, at_hand))
            except _Unknown:
                runs = []
                account.skip("The Train run that each trial starts. Give its ScalingConfig as the second argument.")
            if runs:
                return runs
        # A function that sets its workers itself would override what is at hand.
        if self._builds and not self.names & {"env_runners", "rollouts", "learners", "resources"}:
            config = rllib.from_settings(settings) or next(filter(rllib.accepts, at_hand), None)
            return [] if config is None else [config]
        return []

    def _written(self, settings: dict[str, Any]) -> Iterator[Any]:
        """Each `ScalingConfig(...)` in the function."""
        if self.tree is None:
            if "ScalingConfig" in self.names:
                raise _Unknown
            return
        scope = _Scope(self.tree, self.known, settings)
        calls = [node for node in ast.walk(self.tree) if isinstance(node, ast.Call)]
        written = [call for call in calls if ast.unparse(call.func).endswith("ScalingConfig")]
        # Which of several is used depends on a branch.
        if len(written) > 1:
            raise _Unknown
        yield from map(scope.value, written)


def read(account: Account, trainable: Any) -> TrialCode:
    known: dict[str, Any] = {}
    # Through the wrappers of `with_parameters` and `with_resources`.
    while "trainable" in (cells := closure(trainable)) and trainable.__module__.startswith("ray.tune"):
        if "parameter_registry" in cells:
            known.update(parameters.read(account, cells["parameter_registry"], cells["prefix"]))
        trainable = cells["trainable"]
    function = getattr(trainable, "__func__", trainable)
    if not isinstance(function, FunctionType):
        return TrialCode()
    names = set(_names(function.__code__))
    outer = {name: function.__globals__[name] for name in sorted(names) if name in function.__globals__}
    try:
        tree = ast.parse(textwrap.dedent(inspect.getsource(function))).body[0]
    except (OSError, SyntaxError):
        tree = None
    is_plain = isinstance(tree, ast.FunctionDef) and function is trainable
    return TrialCode({**outer, **closure(function), **known}, names, tree if is_plain else None)  # type: ignore[arg-type]


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names + code.co_freevars
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _names(inner)


class _Scope:
    """Evaluates literals, arithmetic, look-ups and ScalingConfig itself. It calls nothing else."""

    def __init__(self, tree: ast.FunctionDef, known: dict[str, Any], settings: dict[str, Any]) -> None:
        self.known = {**known, **{argument.arg: settings for argument in tree.args.args[:1]}}
        nodes = list(ast.walk(tree))
        self.stored = [node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)]
        # What is changed in place no longer has the value that it was given.
        self.stored += [
            ast.unparse(node.value)
            for node in nodes
            if isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Store)
        ]
        self.assigned = {ast.unparse(node.targets[0]): node.value for node in tree.body if isinstance(node, ast.Assign)}
        for node in nodes:
            if isinstance(node, ast.ImportFrom) and (node.module or "").startswith("ray."):
                for alias in (alias for alias in node.names if alias.name == "ScalingConfig"):
                    self.known[alias.asname or alias.name] = __import__(str(node.module), fromlist=["_"]).ScalingConfig

    def value(self, node: ast.expr) -> Any:
        try:
            return self._value(node)
        except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError, RecursionError) as error:
            raise _Unknown from error

    def _value(self, node: ast.expr | None) -> Any:
        if isinstance(node, ast.Constant):
            return node.value
        if isinstance(node, ast.Name):
            if node.id not in self.stored:
                return self.known[node.id] if node.id in self.known else getattr(builtins, node.id)
            if self.stored.count(node.id) == 1:
                return self._value(self.assigned[node.id])
        if isinstance(node, (ast.Tuple, ast.List)):
            return (tuple if isinstance(node, ast.Tuple) else list)(map(self._value, node.elts))
        if isinstance(node, ast.Dict):
            return {self._value(key): self._value(value) for key, value in zip(node.keys, node.values)}
        if isinstance(node, ast.BinOp):
            return _OPERATORS[type(node.op)](self._value(node.left), self._value(node.right))
        if isinstance(node, ast.Subscript) and isinstance(table := self._value(node.value), (dict, list, tuple)):
            return table[self._value(node.slice)]
        if isinstance(node, ast.Attribute):
            owner = self._value(node.value)
            if isinstance(owner, ModuleType) or (type(owner) is dict and node.attr == "get"):
                return getattr(owner, node.attr)
            return vars(owner)[node.attr]
        if isinstance(node, ast.Call):
            return self._call(node)
        raise _Unknown

    def _call(self, node: ast.Call) -> Any:
        function = self._value(node.func)
        is_lookup = type(getattr(function, "__self__", None)) is dict
        if not (
            is_lookup or any(function is each for each in _HARMLESS) or descends(function, "ray.", "ScalingConfig")
        ):
            raise _Unknown
        options: dict[str, Any] = {}
        for keyword in node.keywords:
            value = self._value(keyword.value)
            options.update(value if keyword.arg is None else {keyword.arg: value})
        return function(*map(self._value, node.args), **options)
