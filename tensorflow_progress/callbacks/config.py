"""A callback's config, from its constructor's signature."""

import inspect
import os
from typing import Any

Arguments = tuple[tuple[Any, ...], dict[str, Any]]


def config_of(callback: Any, ours: type[Any], given: Arguments) -> dict[str, Any]:
    """The arguments that build `callback` again.

    Args:
        callback: An instance of `ours` or of a user's subclass.
        ours: A class that keeps each constructor argument, fit for JSON, under its own name.
        given: What the callback's own constructor was called with.
    """
    settings = {name: getattr(callback, name) for name in inspect.signature(ours).parameters}
    if type(callback).__init__ is ours.__init__:
        return settings
    bound = inspect.signature(callback.__init__).bind(*given[0], **given[1])
    bound.apply_defaults()
    config: dict[str, Any] = {}
    for name, value in bound.arguments.items():
        kind = bound.signature.parameters[name].kind
        if kind is inspect.Parameter.VAR_POSITIONAL:  # These two are passed on to `ours`.
            config |= list(settings.items())[: len(value)]
        elif kind is inspect.Parameter.VAR_KEYWORD:
            config |= {key: settings.get(key, item) for key, item in value.items()}
        else:
            config[name] = os.fspath(value) if isinstance(value, os.PathLike) else value
    return config
