"""A run that crashes and is started again ends as one that never did."""

import json
import os
import pickle
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from tensorflow_progress import resumable, saved_epoch
from tensorflow_progress.framework.keras_package import BACKEND, keras
from tests.support import resumable_job as job
from tests.support.models import arrays, fit, hooks, tiny_model
from tests.support.resumable_job import Crash, crash_in

needs_keras_3 = pytest.mark.skipif(
    not hasattr(keras, "ops"), reason="Keras 2 has no state for dropout or shuffling"
)


def crashed_and_resumed(folder, crashes, **options):
    for epoch in crashes:
        with pytest.raises(Crash):
            job.train(folder, extra=[crash_in(epoch)], **options)
    return job.train(folder, extra=[crash_in(None)], **options)


def without_dropout(**options):
    model = keras.Sequential([keras.layers.Dense(8), keras.layers.BatchNormalization()])
    model.add(keras.layers.Dense(1))
    model.compile(options.get("optimizer", keras.optimizers.Adam(0.05)), "mse")
    return model


@needs_keras_3
def test_kills_at_random_moments(tmp_path):
    kills = os.environ.get("KILLS", "3")
    command = [sys.executable, "-m", "tests.support.kills", tmp_path, kills]
    ended = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert f"bit-identical after {kills} kills" in ended.stdout, ended.stderr


@needs_keras_3
def test_a_dataset_that_shuffles_itself_ends_as_under_plain_keras(tmp_path, capsys):
    options = {"kind": "dataset", "steps_per_epoch": job.STEPS}
    plain = job.train(tmp_path / "plain", resumes=False, **options)
    assert len(plain["epochs"]) < job.EPOCHS
    assert len(set(json.loads(plain["history"])["learning_rate"])) > 1
    assert crashed_and_resumed(tmp_path, [0, 5], **options) == plain
    [line] = [line for line in capsys.readouterr().err.splitlines() if "tensorflow_prog" in line]
    assert line.endswith(f"resuming from {tmp_path}/checkpoints after epoch 5 of 30.")


@needs_keras_3
def test_a_dataset_with_workers(tmp_path):
    def run(folder, epochs):
        keras.utils.set_random_seed(0)
        dataset, callbacks = job.Shuffled(*arrays(8), workers=2), resumable(tmp_path / folder, [])
        return tiny_model().fit(dataset, epochs=epochs, verbose=0, callbacks=callbacks).history

    run("a", 1)
    assert run("a", 3) == run("b", 3)


def test_an_unbuilt_model_then_a_finished_run_and_then_more_epochs(tmp_path, capsys):
    options = {"model": without_dropout, "shuffle": False}
    first = crashed_and_resumed(tmp_path, [3], epochs=5, **options)
    trains = crash_in(range(99))
    assert job.train(tmp_path, extra=[trains], epochs=5, **options) == first
    assert "finished after epoch 5; nothing is left to train" in capsys.readouterr().err
    plain = job.train(tmp_path / "plain", resumes=False, **options)
    assert crashed_and_resumed(tmp_path, [], **options) == plain
    assert job.train(tmp_path, extra=[trains], epochs=99, **options) == plain
    assert "stopped early after" in capsys.readouterr().err


def test_an_early_stop_holds_until_the_patience_is_raised(tmp_path):
    def epochs_with(patience):
        stopping = keras.callbacks.EarlyStopping("loss", min_delta=1e9, patience=patience)
        return fit(tiny_model(), resumable(tmp_path, [stopping]), epochs=20, verbose=0).epoch

    assert (epochs_with(2), epochs_with(4)) == ([0, 1, 2], [0, 1, 2, 3, 4])


@needs_keras_3
def test_averaged_weights_accumulated_gradients_and_half_precision(tmp_path):
    def model():
        adam = keras.optimizers.Adam(0.05, use_ema=True, gradient_accumulation_steps=4)
        layers = [keras.layers.Dense(4, dtype="bfloat16"), keras.layers.Dense(1)]
        model = keras.Sequential([keras.Input((4,)), *layers])
        model.compile(adam, "mse")
        return model

    plain = job.train(tmp_path / "plain", model=model, resumes=False, epochs=4)
    job.train(tmp_path, model=model, extra=[crash_in(None)], epochs=3)
    assert crashed_and_resumed(tmp_path, [], model=model, epochs=4) == plain


@pytest.mark.skipif(BACKEND != "torch", reason="needs torch")
def test_a_torch_module_with_buffers_and_a_shuffling_data_loader(tmp_path):
    import torch

    def run(folder, epochs):
        keras.utils.set_random_seed(0)
        module = torch.nn.Sequential(torch.nn.BatchNorm1d(3), torch.nn.Dropout(0.2))
        layers = [keras.layers.TorchModuleWrapper(module), keras.layers.Dense(1)]
        (model := keras.Sequential(layers)).compile("adam", "mse")
        model(np.ones((2, 3), "float32"))
        samples = torch.utils.data.TensorDataset(*map(torch.tensor, arrays()))
        loader = torch.utils.data.DataLoader(samples, batch_size=4, shuffle=True)
        callbacks = resumable(tmp_path / folder, [])
        history = model.fit(loader, epochs=epochs, verbose=0, callbacks=callbacks).history
        return history, [buffer.tolist() for buffer in module.buffers()]

    run("a", 2)
    assert run("a", 4) == run("b", 4)


@pytest.mark.skipif(BACKEND != "tensorflow", reason="the training step is TensorFlow's")
def test_a_custom_step_with_an_optimizer_of_its_own(tmp_path):
    import tensorflow as tf

    class Twofold(keras.Model):
        def __init__(self):
            super().__init__()
            self.inner, self.own = keras.layers.Dense(1), keras.optimizers.Adam(0.1)
            self.inner.build((None, 3))

        def train_step(self, data):
            with tf.GradientTape() as tape:
                loss = tf.reduce_mean((self.inner(data[0]) - data[1]) ** 2)
            weights = self.inner.trainable_weights
            self.own.apply_gradients(zip(tape.gradient(loss, weights), weights, strict=True))
            return {"loss": loss}

    def losses(folder, epochs):
        keras.utils.set_random_seed(0)
        (model := Twofold()).compile()
        options = {"epochs": epochs, "shuffle": False, "verbose": 0}
        return fit(model, resumable(tmp_path / folder, []), **options).history

    losses("a", 2)
    assert losses("a", 4) == losses("b", 4)


@pytest.mark.skipif(BACKEND != "tensorflow", reason="needs tf.data")
def test_a_shuffled_stream_that_skips_what_was_seen(tmp_path):
    import tensorflow as tf

    def run(folder, epochs):
        keras.utils.set_random_seed(0)
        dataset = tf.data.Dataset.from_tensor_slices(arrays(5)).shuffle(20, seed=0).batch(4)
        dataset = dataset.repeat().skip(3 * saved_epoch(tmp_path / folder))
        options = {"epochs": epochs, "steps_per_epoch": 3, "verbose": 0}
        return tiny_model().fit(dataset, callbacks=resumable(tmp_path / folder, []), **options)

    run("a", 2)
    assert run("a", 4).history == run("b", 4).history


@pytest.mark.parametrize("name", ["best.keras", "best.weights.h5"])
def test_a_best_file_newer_than_the_checkpoint_is_not_overwritten_by_a_worse_one(tmp_path, name):
    def run(scores, crash=None):
        def score(self, epoch, logs):
            logs["score"] = scores[epoch]

        def fail(self, epoch, logs):
            if epoch == crash:
                raise Crash

        best = keras.callbacks.ModelCheckpoint(
            str(tmp_path / name), "score", 0, True, name.endswith("h5"), "min"
        )
        callbacks = [hooks(on_epoch_end=score), best, hooks(on_epoch_end=fail)]
        fit(model, resumable(tmp_path / "run", callbacks), epochs=len(scores), verbose=0)
        return (tmp_path / name).read_bytes()

    model = tiny_model()
    with pytest.raises(Crash):
        run([5.0, 1.0], crash=1)
    best = (tmp_path / name).read_bytes()
    assert run([5.0, 3.0]) == best != run([5.0, 3.0, 0.5])
    assert "save" not in vars(model)


def test_rows_of_another_run_in_a_shared_csv_file_stay(tmp_path):
    def run(name, epochs):
        logger = keras.callbacks.CSVLogger(str(tmp_path / "all.csv"), append=True)
        fit(model, resumable(tmp_path / name, [logger]), epochs=epochs, verbose=0)
        return "".join(row[0] for row in (tmp_path / "all.csv").read_text().splitlines()[1:])

    model = tiny_model()
    assert [run("a", 2), run("b", 3), run("a", 2), run("a", 3)] == ["01", *["01012"] * 2, "010122"]


def test_one_list_in_two_fits_and_the_model_in_a_plain_one_afterwards(tmp_path):
    model, dataset = tiny_model(), job.Shuffled(*arrays())
    callbacks = resumable(
        tmp_path, [keras.callbacks.ReduceLROnPlateau("loss", min_delta=9, patience=1)]
    )
    train = partial(model.fit, dataset, verbose=0)
    copies = hooks(on_epoch_end=lambda *_: pickle.loads(pickle.dumps(dataset)).on_epoch_end())
    assert train(epochs=2, callbacks=[*callbacks, copies]).epoch == [0, 1]
    assert train(epochs=4, callbacks=callbacks).epoch == [0, 1, 2, 3]
    assert train(epochs=1).epoch == [0]
    assert "on_epoch_end" not in vars(dataset)


def test_a_dataset_with_a_state_of_its_own_is_not_replayed(tmp_path):
    class Counting(job.Shuffled):
        position = calls = 0

        def on_epoch_end(self):
            self.position, self.calls = self.position + 1, self.calls + 1

        def state_dict(self):
            return np.array(self.position)

        def load_state_dict(self, state):
            self.position = int(state)

    def run(folder, epochs):
        dataset = Counting(*arrays())
        tiny_model().fit(
            dataset, epochs=epochs, verbose=0, callbacks=resumable(tmp_path / folder, [])
        )
        return dataset

    run("a", 5)
    resumed, unbroken = run("a", 6), run("b", 6)
    assert resumed.position == unbroken.position == unbroken.calls > resumed.calls
    assert saved_epoch(tmp_path / "a") == 6
