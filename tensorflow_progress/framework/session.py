"""The other hooks of the `MonitoredSession` that is calling."""

import inspect

from ..core.intervals import INT32_MAX


def allow_loops_of_any_size() -> None:
    """Has the checkpoint saver and the step counter look at the true step after every call.

    TPUEstimator tells them its own `iterations_per_loop`, and they then miss a period that ends
    within a longer loop. Call this from a hook's `begin`.
    """
    frame = inspect.currentframe()
    while frame and not hasattr(frame.f_locals.get("self"), "_hooks"):
        frame = frame.f_back
    for hook in frame.f_locals["self"]._hooks if frame else ():
        if hasattr(hook, "_set_steps_per_run"):
            hook._set_steps_per_run(INT32_MAX)
