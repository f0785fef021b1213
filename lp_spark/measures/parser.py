"""Measures by name: `name` or `name(parameter=value, ...)`. Defining a subclass registers it."""

import ast
import re
from collections.abc import Iterator
from dataclasses import MISSING, fields
from typing import Any

from lp_spark.errors import InputError, unknown
from lp_spark.measures.base import Measure

MeasureLike = Measure | str

_WORDS = {"true": True, "false": False, "none": None}


def measures_by_name() -> dict[str, type[Measure]]:
    return {each.kind: each for each in _descendants(Measure) if "kind" in vars(each)}


def as_measure(given: MeasureLike) -> Measure:
    if isinstance(given, Measure):
        return given
    try:
        # `in` is a keyword to Python's parser, and a direction to us.
        tree = ast.parse(re.sub(r"([(=]\s*)in(\s*[,)])", r"\1'in'\2", given.strip()), mode="eval")
    except (SyntaxError, AttributeError, ValueError, RecursionError, MemoryError):
        raise InputError(
            f"{given!r} is not a measure. Write name or name(parameter=value), with text in "
            "quotes: katz(beta=0.01), meta_path('follow/^follow')."
        ) from None
    return _measure(tree.body)


def _measure(node: ast.expr) -> Measure:
    call = node if isinstance(node, ast.Call) else ast.Call(node, [], [])
    name, known = ast.unparse(call.func).lower().replace(" - ", "_"), measures_by_name()
    if name not in known:
        raise unknown("measure", name, known)
    return known[name](**_arguments(known[name], call))


def _arguments(measure: type[Measure], call: ast.Call) -> dict[str, Any]:
    name = measure.kind
    parameters = {each.name: each for each in fields(measure) if each.init and each.repr}
    positional = [each.name for each in parameters.values() if not each.kw_only]
    if len(call.args) > len(positional):
        raise InputError(f"{name} takes {', '.join(positional) or 'no parameters'}, and no more.")
    given = dict(zip(positional, call.args, strict=False))
    for keyword in call.keywords:
        if keyword.arg not in parameters:
            raise unknown(f"parameter of {name} called", str(keyword.arg), parameters)
        if keyword.arg in given:
            raise InputError(f"{name} is given its {keyword.arg} twice. Keep one.")
        given[keyword.arg] = keyword.value
    for each in parameters.values():
        if each.default is MISSING and each.default_factory is MISSING and each.name not in given:
            raise InputError(f"{name} needs its {each.name}: write {name}({each.name}=...).")
    values = {parameter: _value(node) for parameter, node in given.items()}
    if not isinstance(values.get("name"), str | None):
        raise InputError(f"The name of {name} must be text in quotes, not {values['name']!r}.")
    return values


def _value(node: ast.expr) -> Any:
    """Literals as they are. Anything else stays text, for the measure to read: `of=katz(0.1)`."""
    if isinstance(node, ast.List | ast.Tuple):
        return tuple(map(_value, node.elts))
    if isinstance(node, ast.Dict | ast.Set):  # no parameter takes one, and it could not be hashed
        return ast.unparse(node)
    try:
        return ast.literal_eval(node)
    except (ValueError, TypeError):
        text = ast.unparse(node)
        return _WORDS.get(text.lower(), text)


def _descendants(parent: type[Measure]) -> Iterator[type[Measure]]:
    for child in parent.__subclasses__():
        yield child
        yield from _descendants(child)
