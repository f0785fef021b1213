"""Checks of a measure's parameters."""

from collections.abc import Collection
from numbers import Integral, Real

from lp_spark.errors import InputError
from lp_spark.graph.schema import Schema


def require_choice(measure: str, parameter: str, value: object, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise InputError(
            f"The {parameter} of {measure} must be one of {', '.join(choices)}, not {value!r}."
        )


def require_range(
    measure: str, parameter: str, value: object, low: float, high: float, wording: str = ""
) -> None:
    """Both bounds are allowed."""
    if isinstance(value, bool) or not isinstance(value, Real) or value < low or not value <= high:
        allowed = wording or f"from {low:g} to {high:g}"
        raise InputError(f"The {parameter} of {measure} must be a number {allowed}, not {value!r}.")


def require_count(measure: str, parameter: str, value: object, most: int) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or not 1 <= int(value) <= most:
        raise InputError(
            f"The {parameter} of {measure} must be a whole number from 1 to {most:,}, "
            f"not {value!r}."
        )


def require_undirected(measure: str, schema: Schema, instead: str) -> None:
    if schema.target.directed and not schema.target.bipartite:
        raise InputError(
            f"{measure} has no meaning for directed links. Use {instead}, which follow "
            "direction, or leave out --directed (and --sign) to ignore it."
        )


def require_switch(measure: str, parameter: str, value: object) -> None:
    if not isinstance(value, bool):
        raise InputError(f"The {parameter} of {measure} must be true or false, not {value!r}.")
