import random

import numpy as np
import pytest

from tensorflow_progress import calibrate_steps_per_execution
from tensorflow_progress.core.values import plain
from tensorflow_progress.framework.keras_package import BACKEND, KERAS_3, keras
from tests.support.models import BATCH, arrays, batches, tiny_model

pytestmark = pytest.mark.skipif(BACKEND == "torch", reason="torch has no device loop")

Sequence = keras.utils.PyDataset if KERAS_3 else keras.utils.Sequence


def clock_of(model, per_step=0.1):
    """A clock that moves by one execution of the model each time that it is read."""
    now = 0.0

    def clock():
        nonlocal now
        now += 0.001 + per_step * plain(model.steps_per_execution)
        return now

    return clock


def calibrate(model, *data, per_step=0.1, target="1s", **options):
    clock = clock_of(model, per_step)
    return calibrate_steps_per_execution(model, *data, target=target, clock=clock, **options)


def random_model(built=True):
    layers = [keras.layers.Dense(4), keras.layers.BatchNormalization(), keras.layers.Dropout(0.5)]
    model = keras.Sequential([keras.Input((3,))] * built + [*layers, keras.layers.Dense(1)])
    # Adagrad's slots do not start at zero.
    model.compile(optimizer=keras.optimizers.Adagrad(0.1), loss="mse", metrics=["mae"])
    return model


class Shuffling(Sequence):
    def __init__(self):
        super().__init__()
        self.x, self.y = arrays(25)
        self.order, self.generator = np.arange(25 * BATCH), np.random.default_rng(0)

    def __len__(self):
        return 25

    def __getitem__(self, index):
        rows = self.order[index * BATCH : (index + 1) * BATCH]
        return self.x[rows], self.y[rows]

    def on_epoch_end(self):
        self.generator.shuffle(self.order)


def dataset():
    tf = pytest.importorskip("tensorflow")
    rows = tf.data.Dataset.from_tensor_slices(arrays(25)).shuffle(50).batch(BATCH)
    return {"x": rows.repeat(), "steps_per_epoch": 20}


def loader():
    torch = pytest.importorskip("torch")
    if not KERAS_3:
        pytest.skip("Keras 2 reads no DataLoader")
    rows = torch.utils.data.TensorDataset(*map(torch.from_numpy, arrays(25)))
    generator = torch.Generator().manual_seed(0)
    return {"x": torch.utils.data.DataLoader(rows, BATCH, shuffle=True, generator=generator)}


DATA = {
    "arrays": lambda: dict(zip("xy", arrays(25), strict=True), batch_size=BATCH),
    "dataset": dataset,
    "sequence": lambda: {"x": Shuffling()},
    "loader": loader,
}


def state_of(model):
    variables = model.optimizer.variables
    return [*model.get_weights(), *(np.array(variable.numpy()) for variable in variables)]


@pytest.mark.parametrize("kind", DATA)
def test_training_afterwards_reaches_the_weights_of_one_step_per_execution(kind):
    results = []
    for calibrated in (False, True):
        keras.utils.set_random_seed(0)
        data, model = DATA[kind](), random_model(built=kind != "dataset")
        if calibrated:
            assert calibrate(model, **data, per_step=0.2 if kind == "loader" else 0.1) in (5, 10)
        model.fit(**data, epochs=2, verbose=0)
        results.append(state_of(model))
    for one, many in zip(*results, strict=True):
        np.testing.assert_allclose(many, one, rtol=1e-4, atol=1e-5)


def test_leaves_a_trained_model_and_the_random_state_as_they_were_even_on_ctrl_c():
    model, (x, y) = random_model(), arrays(25)
    history = model.fit(x, y, batch_size=BATCH, verbose=0)
    before = state_of(model), random.getstate(), np.random.get_state()
    readings = iter(range(3))

    def interrupting_clock():
        random.random(), np.random.random()
        for reading in readings:
            return reading * 0.001
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        calibrate_steps_per_execution(model, x, y, batch_size=BATCH, clock=interrupting_clock)
    np.testing.assert_equal((state_of(model), random.getstate(), np.random.get_state()), before)
    assert model.history is history
    assert int(model.steps_per_execution) == 1
    assert "train_step" not in vars(model)


def test_divides_the_explicit_step_counts_and_is_saved_with_the_model():
    model, (x, y) = tiny_model(), arrays(60)
    untouched = {"validation_data": batches(), "callbacks": [None], "epochs": 99}
    size = calibrate(
        model, x, y, batch_size=BATCH, steps_per_epoch=54, validation_steps=36, **untouched
    )
    assert size == int(model.steps_per_execution) == 9
    assert model.get_compile_config()["steps_per_execution"] == 9
    assert len(list(untouched["validation_data"])) == 10


def test_warns_when_the_step_counts_allow_nothing_near_the_target():
    with pytest.warns(
        UserWarning, match=r"divide steps_per_epoch=23, so it is 1 .* Multiples of 10"
    ):
        assert calibrate(tiny_model(), *arrays(23), batch_size=BATCH, steps_per_epoch=23) == 1


def test_with_the_real_clock_a_short_epoch_is_one_execution():
    assert calibrate_steps_per_execution(tiny_model(), *arrays(20), batch_size=BATCH) == 20


def test_a_step_longer_than_the_target_runs_alone():
    assert calibrate(tiny_model(), *arrays(), batch_size=BATCH, per_step=5) == 1


@pytest.mark.skipif(not KERAS_3, reason="Keras 2 needs a known length")
@pytest.mark.parametrize(("per_step", "expected"), [(0.1, 10), (0.001, 150)])
def test_data_of_unknown_length(per_step, expected):
    tf = pytest.importorskip("tensorflow")
    data = tf.data.Dataset.from_tensor_slices(arrays(25)).filter(lambda *_: True).batch(BATCH)
    assert calibrate(tiny_model(), data, per_step=per_step) == expected


@pytest.mark.skipif(BACKEND != "jax", reason="Only JAX stacks batches")
def test_on_jax_the_stack_is_bounded_and_leaves_out_a_short_batch(monkeypatch):
    x, y = arrays(20)
    assert calibrate(tiny_model(), x[:-1], y[:-1], batch_size=BATCH, per_step=0.001) == 19
    monkeypatch.setattr("tensorflow_progress.calibration.probe._STACK_BYTES", 5 * BATCH * 16)
    assert calibrate(tiny_model(), x, y, batch_size=BATCH, per_step=0.001) == 5


@pytest.mark.skipif(BACKEND != "tensorflow", reason="The step is written in TensorFlow")
def test_an_optimizer_that_a_custom_step_builds_is_as_new():
    import tensorflow as tf

    class Custom(keras.Model):
        def __init__(self):
            super().__init__()
            self.inner = keras.layers.Dense(1, kernel_initializer="ones")
            self.second = keras.optimizers.Adam()

        def train_step(self, data):
            with tf.GradientTape() as tape:
                loss = tf.reduce_mean((self.inner(data[0] * 2) - data[1]) ** 2)
            weights = self.inner.trainable_weights
            self.second.apply_gradients(zip(tape.gradient(loss, weights), weights, strict=True))
            return {"loss": loss}

    model = Custom()
    model.compile()
    assert calibrate(model, *arrays(20), batch_size=BATCH) == 10
    assert model.inner.kernel.numpy().tolist() == [[1], [1], [1]]
    assert not any(v.numpy().any() for v in model.second.variables if "learning" not in v.name)


def test_an_optimizer_with_a_moving_average():
    model = tiny_model(optimizer=keras.optimizers.Adam(use_ema=True))
    before = model.get_weights()
    assert calibrate(model, *arrays(20), batch_size=BATCH) == 10
    np.testing.assert_equal(model.get_weights(), before)


@pytest.mark.skipif(BACKEND != "tensorflow", reason="Strategies are TensorFlow's")
def test_a_model_whose_variables_are_mirrored():
    import tensorflow as tf

    with tf.distribute.MirroredStrategy(["CPU:0"]).scope():
        model = tiny_model()
    before = model.get_weights()
    assert calibrate(model, *arrays(20), batch_size=BATCH) == 10
    np.testing.assert_equal(model.get_weights(), before)


def test_a_failure_with_several_steps_is_named_and_undone():
    model = tiny_model()
    before, clock = model.get_weights(), clock_of(model)

    def failing_clock():
        return clock() / (int(model.steps_per_execution) == 1)

    with pytest.raises(RuntimeError, match=r"but fails with 10 \(ZeroDivisionError"):
        calibrate_steps_per_execution(
            model, *arrays(20), batch_size=BATCH, target="1s", clock=failing_clock
        )
    np.testing.assert_equal(model.get_weights(), before)
    assert int(model.steps_per_execution) == 1


def test_refuses_a_generator_and_takes_nothing_from_it():
    data = batches(10)
    with pytest.raises(ValueError, match="one-shot generator"):
        calibrate_steps_per_execution(tiny_model(), data)
    assert len(list(data)) == 10


def test_an_eager_model_is_left_at_one():
    with pytest.warns(UserWarning, match="eagerly"):
        assert calibrate(tiny_model(run_eagerly=True), *arrays()) == 1


def test_errors_name_the_cause():
    x, y = arrays()
    with pytest.raises(ValueError, match='time such as "30s"; got 30'):
        calibrate_steps_per_execution(tiny_model(), x, y, target=30)
    with pytest.raises(ValueError, match="validation_steps"):
        calibrate_steps_per_execution(tiny_model(), x, y, validation_steps=0)
    with pytest.raises(ValueError, match="not compiled"):
        calibrate_steps_per_execution(keras.Sequential([keras.layers.Dense(1)]), x, y)
    with pytest.raises(TypeError, match="Keras model"):
        calibrate_steps_per_execution(x, y)
