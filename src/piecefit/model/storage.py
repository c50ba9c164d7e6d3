"""The saved form: versioned JSON that mirrors the model's dataclasses field by field.

A field that has its default value is left out, and an object that could be of several classes
carries a "type". Names and defaults are therefore part of the format. The format grows by fields
with defaults and by new types; the version rises only if an existing file would change meaning.
"""

from __future__ import annotations

import json
import math
import os
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import MISSING, fields, is_dataclass
from functools import cache
from numbers import Real
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Literal, TypeVar, Union, get_args, get_origin, get_type_hints

import numpy as np

from piecefit.errors import ModelError, PiecefitError, suggest
from piecefit.files import replacing

FORMAT = "piecefit-model"
VERSION = 1

T = TypeVar("T")

_HEADINGS = ("format", "version", "$schema")
_IF_NEWER = "If a newer piecefit saved it, upgrade."
_EXPECTED = {float: "a finite number", int: "a whole number", str: "text", bool: "true or false"}


def to_document(model: Any) -> dict[str, Any]:
    return {"format": FORMAT, "version": VERSION, **_encode(model, type(model))}


def from_document(cls: type[T], document: Any) -> T:
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise ModelError("It is not a piecefit model.")
    version = _decode(document.get("version"), int, "version")
    if version > VERSION:
        raise ModelError(
            f"It has format version {version}, and this piecefit reads up to version {VERSION}. "
            "Upgrade piecefit."
        )
    if version < 1:
        raise ModelError(f"There is no format version {version}.")
    body = {key: value for key, value in document.items() if key not in _HEADINGS}
    return _decode(body, cls, "model")


def checked(cls: type[T], **values: Any) -> T:
    """Build an object from parts of any provenance, with the checks that a saved file gets."""
    body = {name: _encode(value, hints_of(cls)[name]) for name, value in values.items()}
    return _decode(body, cls, "model")


def write(model: Any, path: str | os.PathLike[str]) -> None:
    document = to_document(model)
    try:
        from_document(type(model), document)
    except ModelError as error:
        raise ModelError(f"The model cannot be saved, since it would not load: {error}") from None
    # A name read from undecodable bytes has no UTF-8 form, but JSON can escape it.
    text = _laid_out(document, "").encode(errors="backslashreplace").decode()
    with replacing(path) as stream:
        stream.write(text + "\n")


def read(cls: type[T], path: str | os.PathLike[str]) -> T:
    try:
        document = json.loads(Path(path).read_bytes(), object_pairs_hook=_without_repeats)
        return from_document(cls, document)
    except PiecefitError as error:
        cause = str(error)
    except ValueError as error:
        cause = f"It is not valid JSON: {error}."
    except (RecursionError, OverflowError):
        cause = "It is nested too deeply, or holds a number that is too large."
    raise ModelError(f"Cannot open the model {os.fspath(path)}. {cause}")


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    for key, count in Counter(key for key, _ in pairs).items():
        if count > 1:
            raise ModelError(f"An object in it has the field {key!r} twice.")
    return dict(pairs)


def _laid_out(value: Any, indent: str) -> str:
    """Return JSON in which whatever is short stays on one line, so that people can edit it."""
    flat = json.dumps(value, ensure_ascii=False, allow_nan=False)
    if len(flat) <= 110 or not isinstance(value, dict | list):
        return flat
    inner = indent + "  "
    if isinstance(value, list):
        items = [_laid_out(item, inner) for item in value]
    else:
        items = [f'"{key}": {_laid_out(item, inner)}' for key, item in value.items()]
    return f"{flat[0]}\n{inner}" + f",\n{inner}".join(items) + f"\n{indent}{flat[-1]}"


hints_of: Callable[[Any], dict[str, Any]] = cache(get_type_hints)


def tag_of(cls: Any) -> str:
    return re.sub(r"(?<=.)(?=[A-Z])", "_", cls.__name__).lower()


def choices_in(hint: Any) -> tuple[Any, ...]:
    return get_args(hint) if get_origin(hint) in (Union, UnionType) else (hint,)


def _encode(value: Any, hint: Any) -> Any:
    choices = choices_in(hint)
    if is_dataclass(value):
        cls: Any = type(value)
        if cls not in choices:
            return value  # Decoding refuses it, and says where it is.
        encoded = {"type": tag_of(cls)} if sum(map(is_dataclass, choices)) > 1 else {}
        for field in sorted(fields(value), key=lambda field: field.kw_only is True):
            if isinstance(item := getattr(value, field.name), np.ndarray) or item != field.default:
                encoded[field.name] = _encode(item, hints_of(cls)[field.name])
        return encoded
    if isinstance(value, tuple | list | np.ndarray) and get_origin(choices[0]) is tuple:
        return [_encode(item, get_args(choices[0])[0]) for item in value]
    if float in choices and isinstance(value, Real) and not isinstance(value, bool):
        return float(value)
    return value.item() if isinstance(value, np.generic) else value


def _decode(value: Any, hint: Any, where: str) -> Any:
    choices = choices_in(hint)
    classes = [choice for choice in choices if is_dataclass(choice)]
    if classes and isinstance(value, dict):
        return _decode_object(value, classes, where)
    for choice in choices:
        if get_origin(choice) is tuple and isinstance(value, list):
            item, last = get_args(choice)
            if last is Ellipsis or len(value) == 2:
                return tuple(_decode(v, item, f"{where}[{i}]") for i, v in enumerate(value))
        elif get_origin(choice) is Literal and value in get_args(choice):
            return value
        elif choice is float and type(value) in (int, float) and math.isfinite(value):
            return float(value)
        elif choice in (int, str, bool, NoneType) and type(value) is choice:
            return value
    names = " or ".join(getattr(cls, "__name__", "") for cls in classes)
    raise ModelError(f"{where} must be {_expected(choices[0])}{names and f' ({names})'}.")


def _decode_object(value: dict[str, Any], classes: list[Any], where: str) -> Any:
    given, cls = dict(value), classes[0]
    if len(classes) > 1:
        by_tag = {tag_of(choice): choice for choice in classes}
        if (tag := str(given.pop("type", ""))) not in by_tag:
            raise ModelError(f"{where} needs a known type. {suggest(tag, by_tag)} {_IF_NEWER}")
        cls = by_tag[tag]
    hints = hints_of(cls)
    for key in given:
        if key not in hints:
            hint = f"{suggest(key, hints)} {_IF_NEWER}"
            raise ModelError(f"{where} has an unknown field {key!r}. {hint}")
    for field in fields(cls):
        if field.default is MISSING and field.name not in given:
            raise ModelError(f"{where} lacks the field {field.name!r}.")
    return cls(**{key: _decode(item, hints[key], f"{where}.{key}") for key, item in given.items()})


def _expected(hint: Any) -> str:
    if get_origin(hint) is Literal:
        return "one of " + ", ".join(map(repr, get_args(hint)))
    if get_origin(hint) is tuple:
        return "a list" if get_args(hint)[1] is Ellipsis else "a list of two numbers"
    return _EXPECTED.get(hint, "an object")
