"""The private settings by which Keras decides how to call a callback's batch hooks."""

from typing import Any

from .keras_package import keras
from .model_facts import check_counts_executions


class DeviceFriendlyCallback(keras.callbacks.Callback):
    """A callback for whose batch-end hooks Keras need not wait for the device.

    Keras 3 may call them late and from other threads, and Keras 2 may pass them tensors. A user's
    subclass with such hooks of its own has them called as on a plain callback.
    """

    async_safe = True

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        own = vars(cls)
        for edge in ("begin", "end"):
            hook = f"on_train_batch_{edge}"
            if f"on_batch_{edge}" in own and hook not in own:
                setattr(cls, hook, getattr(keras.callbacks.Callback, hook))
        if "async_safe" not in own and any(name.endswith("batch_end") for name in own):
            cls.async_safe = False

    def __init__(self) -> None:
        keras.callbacks.Callback.__init__(self)
        self.params: dict[str, Any] | None = None
        self._supports_tf_logs = self.async_safe

    def set_model(self, model: Any) -> None:
        check_counts_executions(model)
        super().set_model(model)

    # Keras 2 asks these; its own bar would answer from `verbose`.
    def _implements_train_batch_hooks(self) -> bool:
        return True

    _implements_test_batch_hooks = _implements_predict_batch_hooks = _implements_train_batch_hooks
