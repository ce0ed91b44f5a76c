"""The bar, the report and the event log as a session hook."""

import logging
import os
import sys
from collections.abc import Callable, Mapping, Sequence
from numbers import Integral
from typing import Any

import tensorflow as tf
from typeguard import typechecked

from ..core.progress import Ending, Plan, Progress, ending_by
from ..core.series import Means
from ..core.values import plain
from ..engine.engine import Engine
from ..reporters.event_log import DEFAULT_EVERY
from ..reporters.protocol import Reporter
from ..reporters.settings import AlertTargets, DisplaySettings, alert_settings
from ..runtime.distributed import current_role
from .hooks import check_end, global_step_for


class ProgressHook(tf.compat.v1.train.SessionRunHook):
    """Shows and logs training or evaluation under Estimator or `MonitoredTrainingSession`.

    Args:
        tensors: The metrics: a mapping of names to tensors or tensor names, or a list of tensor
            names. They are fetched with each call. A `(value, update_op)` pair of
            `tf.compat.v1.metrics` is read after it. By default, Estimator's training loss.
        last_step: The global step at which training ends.
        num_steps: Instead, the steps from where the session starts; in evaluation, its batches.
        evaluation: Whether the session evaluates. Under Estimator, the hook can tell.
        bar: Whether to show the progress bar.
        desc: A name for the run on the bar and in alerts, such as "fold 3".
        report: How often to log a report: a number of steps, or a time such as "30s".
        log_dir: Where to write event files.
        log_every: How often the metrics go into the event files.
        logger: As in `TrainingReport`, like `time_limit` and `json_lines`.
        alerts: Where to send what `Alerts` sends: a URL, a function, a list of them, or `True`
            for those in the environment.
        alert_every: A time such as "1h", at which alerts give the progress too.
        reporters: Displays of your own, as instances of `Reporter`.
        clock: Gives the time in seconds, for tests. No thread is started then.

    Raises:
        typeguard.TypeCheckError: If an argument has the wrong type.
        ValueError: If a count, an interval or the time limit is not valid.

    Example:
        >>> with tf.Graph().as_default():
        ...     train = tf.compat.v1.train.get_or_create_global_step().assign_add(1)
        ...     hook = ProgressHook(last_step=3, log_dir="logs/session")
        ...     with tf.compat.v1.train.MonitoredSession(hooks=[hook]) as session:
        ...         for _ in range(3):
        ...             session.run(train)
    """

    @typechecked
    def __init__(
        self,
        tensors: Mapping[str, Any] | list[str] | tuple[str, ...] | None = None,
        *,
        last_step: int | Integral | None = None,
        num_steps: int | Integral | None = None,
        evaluation: bool | None = None,
        bar: bool = True,
        desc: str | None = None,
        report: int | str | None = None,
        log_dir: str | os.PathLike[str] | None = None,
        log_every: int | str = DEFAULT_EVERY,
        logger: logging.Logger | str | None = None,
        time_limit: float | str | None = None,
        json_lines: bool = False,
        alerts: AlertTargets = None,
        alert_every: str | None = None,
        reporters: Sequence[Reporter] = (),
        clock: Callable[[], float] | None = None,
    ) -> None:
        check_end(last_step, num_steps)
        if isinstance(tensors, Sequence):
            tensors = {name.removesuffix(":0"): name for name in tensors}
        self._tensors = tensors
        self._last_step, self._num_steps = int(last_step or 0), int(num_steps or 0)
        self._evaluation = evaluation
        self._settings = DisplaySettings(
            bar,
            report,
            log_dir,
            log_every,
            logger,
            None,
            time_limit,
            json_lines,
            tuple(reporters),
            desc,
            alert_settings(alerts, desc, alert_every, time_limit),
        )
        self._clock = clock
        self._engine: Engine | None = None
        self._lost_by: Ending | None = None

    @property
    def progress(self) -> Progress:
        """Where the current or latest session stands."""
        return self._engine.progress if self._engine else Progress()

    def begin(self) -> None:
        if self._engine and self._lost_by:  # That session never recovered.
            self._finish(self._lost_by)
        if self._engine and self._engine.running:
            raise RuntimeError("This ProgressHook is in use; give each session its own.")
        self._engine = None
        collection = tf.compat.v1.get_collection
        counters = collection(tf.compat.v1.GraphKeys.EVAL_STEP)
        self._evaluates = bool(counters) if self._evaluation is None else self._evaluation
        if self._evaluates:
            self._global_step = tf.compat.v1.train.get_global_step()
            self._counter = counters[0] if counters else None
        else:
            self._global_step = self._counter = global_step_for(self)
        named = dict(self._tensors or {})
        self._streaming = {n: _element(n, t[0]) for n, t in named.items() if isinstance(t, tuple)}
        self._fetches = {n: _element(n, t) for n, t in named.items() if n not in self._streaming}
        # Estimator puts its loss last in this collection.
        self._losses = collection(tf.compat.v1.GraphKeys.LOSSES)[-1:]

    def after_create_session(self, session: Any, coord: Any) -> None:
        # Fetched along with the loop, the step could be a whole loop stale.
        self._read_counter = None if self._counter is None else session.make_callable(self._counter)
        global_step = 0 if self._global_step is None else int(session.run(self._global_step))
        self._step = 0 if self._evaluates else global_step
        self._means, self._lost_by = Means(), None
        coord.register_thread(_OnJoin(self._on_session_closed))
        self._metrics: dict[str, Any] = {}
        if self._engine:  # The session has recovered, from its latest checkpoint.
            self._engine.rewind(self._step)
            return
        last = self._step + self._num_steps if self._num_steps else None
        if self._evaluates:
            plan = Plan("evaluate", steps=last)
        else:
            plan = Plan(steps=last or self._last_step or None, global_step=global_step)
        self._engine = Engine(
            self._settings.build(
                current_role(), evaluation_step=global_step if self._evaluates else None
            ),
            raw_metrics=not self._evaluates,
            clock=self._clock,
        )
        self._engine.start(plan)

    def before_run(self, run_context: Any) -> Any:
        if self._tensors is None and self._losses:
            # Only if the call computes it anyway: fetching it might use up a batch.
            fetched = tf.nest.flatten(run_context.original_args.fetches)
            if any(tensor is self._losses[0] for tensor in fetched):
                return tf.compat.v1.train.SessionRunArgs({"loss": self._losses[0]})
        return tf.compat.v1.train.SessionRunArgs(self._fetches) if self._fetches else None

    def after_run(self, run_context: Any, run_values: Any) -> None:
        step = int(self._read_counter()) if self._read_counter else self._step + 1
        streaming = run_context.session.run(self._streaming) if self._streaming else {}
        metrics = {name: plain(value) for name, value in (run_values.results or {}).items()}
        if self._evaluates:
            self._means.merge(Means([metrics]))
            metrics = self._means.result()
        self._report(step, {**metrics, **streaming})

    def end(self, session: Any) -> None:
        if not self._evaluates:  # `after_run` is skipped when the data ends in mid-loop.
            self._report(int(session.run(self._global_step)), {})
        if self._engine:
            self._engine.finish(metrics=self._metrics)

    def _on_session_closed(self, error: BaseException | None) -> None:
        if isinstance(error, tf.errors.AbortedError | tf.errors.UnavailableError):
            self._lost_by = ending_by(error)  # `MonitoredSession` now creates another.
        else:
            self._finish(ending_by(error))

    def _finish(self, ending: Ending) -> None:
        self._lost_by = None
        if self._engine:
            self._engine.finish(ending.outcome, error=ending.error)

    def _report(self, step: int, metrics: dict[str, Any]) -> None:
        if self._engine and step > self._step:
            self._metrics = metrics or self._metrics
            self._engine.step(step, metrics)
        elif self._engine and step < self._step:  # The program has restored a checkpoint.
            self._engine.rewind(step)
        self._step = step


def _element(name: str, tensor: Any) -> Any:
    """The default graph's tensor that `tensor` is or names."""
    if isinstance(tensor, str) and ":" not in tensor:
        tensor += ":0"
    try:
        return tf.compat.v1.get_default_graph().as_graph_element(tensor, allow_operation=False)
    except (KeyError, TypeError, ValueError) as error:
        raise ValueError(f"The metric {name!r} is no tensor of this graph: {error}") from None


class _OnJoin:
    """Stands among a session's threads, to learn when it closes. No hook hears of an exception."""

    name = "ProgressHook"

    def __init__(self, action: Callable[[BaseException | None], None]) -> None:
        self._actions = [action]

    def is_alive(self) -> bool:
        """The coordinator asks as the session closes, while the exception is being handled."""
        if self._actions:
            self._actions.pop()(sys.exception())
        return False
