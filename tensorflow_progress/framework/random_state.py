"""The states of random generators as text: Python's, NumPy's, torch's, Keras's and TensorFlow's."""

import json
import random
import sys
from collections.abc import Mapping
from typing import Any

import numpy as np

from .model_state import keras_seed_state, tensorflow_seed_state
from .models import keras_of
from .training_variables import host_copy


def host_generators() -> dict[str, Any]:
    """The process's generators that data loaders draw from."""
    found = {"python": random, "numpy": np.random}
    if torch := sys.modules.get("torch"):
        found["torch"] = torch.default_generator
        if torch.cuda.is_initialized():
            found["cuda"] = torch.cuda.default_generators[torch.cuda.current_device()]
    return found


def generators_in(owner: Any) -> dict[str, Any]:
    """The generators among an object's attributes."""
    kinds: tuple[type, ...] = (random.Random, np.random.RandomState, np.random.Generator)
    if torch := sys.modules.get("torch"):
        kinds += (torch.Generator,)
    return {
        name: value
        for name, value in getattr(owner, "__dict__", {}).items()
        if isinstance(value, kinds) and not isinstance(value, random.SystemRandom)
    }


def states_of(generators: Mapping[str, Any]) -> dict[str, str]:
    return {
        name: json.dumps(_state(generator), default=lambda array: array.tolist())
        for name, generator in generators.items()
    }


def _state(generator: Any) -> Any:
    if isinstance(generator, np.random.Generator):
        return generator.bit_generator.state
    if hasattr(generator, "getstate"):
        return generator.getstate()
    if hasattr(generator, "random_sample"):
        return generator.get_state(legacy=False)
    return generator.get_state().numpy().tobytes().hex()


def set_states(generators: Mapping[str, Any], states: Mapping[str, str]) -> None:
    """Sets those generators that `states` has a state for."""
    for name in generators.keys() & states.keys():
        generator, state = generators[name], json.loads(states[name])
        if isinstance(generator, np.random.Generator):
            generator.bit_generator.state = state
        elif hasattr(generator, "setstate"):
            generator.setstate((state[0], tuple(state[1]), state[2]))
        elif hasattr(generator, "random_sample"):
            generator.set_state(state)
        else:
            generator.set_state(sys.modules["torch"].ByteTensor(list(bytes.fromhex(state))))


def global_seeds(model: Any) -> dict[str, list[int]]:
    """The states of Keras's and TensorFlow's global generators, which exist once they are used."""
    variables = {"keras": keras_seed_state(model), "tensorflow": tensorflow_seed_state(model)}
    return {name: host_copy(model, v).tolist() for name, v in variables.items() if v is not None}


def set_global_seeds(model: Any, seeds: Mapping[str, list[int]]) -> None:
    if "keras" in seeds:
        module = sys.modules[keras_of(model).random.SeedGenerator.__module__]
        state = module.global_seed_generator().state
        state.assign(np.array(seeds["keras"], state.dtype))
    if "tensorflow" in seeds and (tf := sys.modules.get("tensorflow")):
        tf.random.get_global_generator().reset(seeds["tensorflow"])
