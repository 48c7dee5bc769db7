"""Configs and options, in the forms that the library takes."""

import numbers
import operator
import os
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, TypeAlias

import numpy as np

from . import _core
from ._core import InputError

PathLike: TypeAlias = str | os.PathLike[str]


def as_toml(value: Any, key: str) -> str:
    """One TOML value, on one line. ``key`` names it in a message."""
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if isinstance(value, numbers.Integral):
        return str(int(value))
    if isinstance(value, numbers.Real):
        # Through its text, so that np.float32(0.01) is 0.01, and not 0.00999999977.
        return repr(float(str(value) if isinstance(value, np.floating) else value))
    if isinstance(value, str | bytes | os.PathLike):
        return _core.toml_string(os.fsencode(value))
    if isinstance(value, Mapping):
        return "{" + ", ".join(assignments(value, f"{key}.")) + "}"
    if hasattr(value, "__array__") and not isinstance(value, np.generic):
        array = np.asarray(value)
        return as_toml(list(array) if array.ndim else array[()], key)
    # A set has no order, and the order of classes and files matters.
    if isinstance(value, Iterable) and not isinstance(value, set | frozenset):
        return "[" + ", ".join(as_toml(item, key) for item in value) + "]"
    raise InputError(f"{key} cannot be a {type(value).__name__}")


def assignments(table: Mapping[Any, Any], prefix: str = "") -> Iterator[str]:
    """The table's lines of TOML. A key whose value is None is left out, and so has its default."""
    for key, value in table.items():
        if value is not None:
            yield f"{as_toml(str(key), prefix)} = {as_toml(value, f'{prefix}{key}')}"


def override_words(overrides: Mapping[str, Any] | None, prefix: str = "") -> list[str]:
    """As ``--set`` takes them, from either ``{"train.steps": 5}`` or ``{"train": {"steps": 5}}``."""
    if overrides is not None and not isinstance(overrides, Mapping):
        raise InputError('`overrides` must be a dict, such as {"train.steps": 500}')
    words = []
    for name, value in (overrides or {}).items():
        key = prefix + name
        if "." not in key and isinstance(value, Mapping):
            words += override_words(value, f"{key}.")
        elif value is not None:
            words.append(f"{key}={as_toml(value, key)}")
    return words


def whole_number(value: Any, name: str) -> int:
    """One that fits a C++ int. The library checks its range."""
    try:
        number = operator.index(value)
    except TypeError:
        raise InputError(f"`{name}` {value!r}: expected a whole number") from None
    return max(-(2**31), min(number, 2**31 - 1))


def device_options(
    device: object, threads: int | None, memory: float | str | None, simd: str | None
) -> _core.DeviceOptions:
    if isinstance(memory, str):
        memory = _core.parse_memory(memory)
    if memory is not None and not memory >= 1:
        raise InputError(f"`memory` {memory}: expected a number of bytes, or a size such as '512M'")
    # str() also takes a torch.device.
    return _core.DeviceOptions(
        str(device), whole_number(threads or 0, "threads"), int(min(memory or 0, 2**62)), simd or ""
    )


def output_path(path: PathLike | None, name: str) -> str:
    """Empty for None. Absolute, so that it stays right if the working directory changes."""
    if path is None:
        return ""
    if not os.fspath(path):
        raise InputError(f"`{name}` needs a path")
    return os.path.join(os.getcwd(), os.path.expanduser(path))
