"""Config files: TOML with the flags' names as keys."""

import re
import tomllib
from collections.abc import Mapping
from datetime import date
from pathlib import Path
from typing import Any

from lp_spark.cli.options import RELATION, RESTATES, Option
from lp_spark.errors import InputError, unknown

RELATIONS = "relations"
_RELATION_KEYS = {each.name: each for each in (*RELATION, RESTATES, Option("anchor", "", bool))}
_KINDS: dict[Any, str] = {bool: "true or false", int: "a whole number", float: "a number"}

Keys = Mapping[str, Option]


def read_config(file: str, job: str, jobs: Mapping[str, Keys]) -> dict[str, Any]:
    """The job's settings: the shared keys that it takes, and then its own section."""
    path = Path(file)
    try:
        content = tomllib.loads(path.read_text("utf-8-sig"))
    except (OSError, UnicodeError, tomllib.TOMLDecodeError) as error:
        raise InputError(
            f"Cannot read the config {file}: {error}. It must be a TOML file in UTF-8."
        ) from None
    sections = {name: _section(content.pop(name), name, path) for name in jobs if name in content}
    relations = _section(content.pop(RELATIONS, {}), RELATIONS, path)
    shared = {name: option for keys in (*jobs.values(), jobs[job]) for name, option in keys.items()}
    settings = {k: v for k, v in _read(content, shared, path, file).items() if k in jobs[job]}
    for name, section in sections.items():
        own = _read(section, jobs[name], path, f"[{name}] of {file}")
        settings |= own if name == job else {}
    settings[RELATIONS] = {
        name: _read(
            _section(keys, name, path), _RELATION_KEYS, path, f"[relations.{name}] of {file}"
        )
        for name, keys in relations.items()
    }
    return settings


def _section(value: Any, name: str, path: Path) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise InputError(f"In {path}, {name!r} must be a section in square brackets, not a value.")
    return value


def _read(section: Mapping[str, Any], keys: Keys, path: Path, place: str) -> dict[str, Any]:
    settings = {}
    for key, value in section.items():
        name = key.lower().replace("-", "_")
        if name not in keys:
            raise InputError(f"In {place}: {unknown('key', key, [*keys, RELATIONS])}")
        option = keys[name]
        if isinstance(value, dict) and option.reads and option.many:
            settings[name] = [
                f"{kind}={_value(option, each, path, place)}" for kind, each in value.items()
            ]
        elif option.many:
            values = value if isinstance(value, list) else [value]
            settings[name] = [_value(option, each, path, place) for each in values]
        else:
            settings[name] = _value(option, value, path, place)
    return settings


def _value(option: Option, value: Any, path: Path, place: str) -> Any:
    if isinstance(value, list) and option.type not in (str, *_KINDS):
        value = ",".join(map(str, value))
    try:
        if isinstance(value, list | dict) or isinstance(value, bool) != (option.type is bool):
            raise ValueError(value)
        text = value.isoformat() if isinstance(value, date) else str(value)
        read = value if option.type is bool else option.type(text)
    except ValueError:
        wanted = _KINDS.get(option.type, "one value in quotes")
        raise InputError(f"In {place}, {option.name} must be {wanted}, not {value!r}.") from None
    return _beside(path, read) if option.reads or option.is_path else read


def _beside(config: Path, location: str) -> str:
    prefix = "delta:" if location.startswith("delta:") else ""
    rest = location.removeprefix(prefix)
    return location if re.match(r"\w+:|[/~]", rest) else f"{prefix}{config.parent / rest}"
