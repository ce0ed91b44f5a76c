"""Tiny real models and data, for whichever Keras is in use."""

import numpy as np

from tensorflow_progress.framework.keras_package import keras

BATCH = 4


def tiny_model(*, optimizer="sgd", **compile_options):
    """A compiled regression model with three inputs and one output."""
    model = keras.Sequential([keras.Input((3,)), keras.layers.Dense(1)])
    model.compile(optimizer=optimizer, loss="mse", **compile_options)
    return model


def arrays(steps=10):
    """`x` and `y` that make this many steps at `batch_size=BATCH`."""
    x = np.random.default_rng(0).normal(size=(steps * BATCH, 3)).astype("float32")
    return x, x.sum(axis=1, keepdims=True)


def batches(steps=10):
    """A generator of this many batches."""
    x, y = arrays(steps)
    yield from zip(np.split(x, steps), np.split(y, steps), strict=True)


def fit(model, callbacks, steps=10, **options):
    return model.fit(*arrays(steps), batch_size=BATCH, callbacks=callbacks, **options)


def hooks(**functions):
    """A callback with these hooks, which Keras calls in step with the loop and in list order."""
    return type("Hooks", (keras.callbacks.Callback,), functions)()


def overflowing(**options):
    """An optimizer with the loss scaling of `mixed_float16`, which skips its first few steps."""
    optimizer = keras.optimizers.SGD(**options)
    if hasattr(keras.optimizers, "LossScaleOptimizer"):
        return keras.optimizers.LossScaleOptimizer(optimizer, initial_scale=2.0**127)
    return keras.mixed_precision.LossScaleOptimizer(optimizer, initial_scale=2.0**127)
