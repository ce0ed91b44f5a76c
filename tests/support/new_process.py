"""What a new process does with the files in its working folder. It ends killed, in mid-save."""

import json
import os
import signal
import sys
from importlib import import_module
from pathlib import Path

keras = import_module(sys.argv[1])
seen = {"plain_weights": [w.tolist() for w in keras.models.load_model("model.keras").get_weights()]}
seen["plain_load_needs_us"] = "tensorflow_progress" in sys.modules

import_module("tensorflow_progress.callbacks")
rebuilt = keras.saving.deserialize_keras_object(json.loads(Path("serialized.json").read_text()))
seen["configs"] = {type(callback).__name__: callback.get_config() for callback in rebuilt}

from tensorflow_progress import load_model, save_model  # noqa: E402
from tests.support.models import fit  # noqa: E402

model, callbacks = load_model("model.keras")
seen["starts"] = []
watch = keras.callbacks.LambdaCallback(
    on_epoch_begin=lambda *_: seen["starts"].append(callbacks[0].progress.completed_epochs)
)
fit(model, [*callbacks, watch], initial_epoch=3, epochs=6, shuffle=False)
seen["weights"] = [weight.tolist() for weight in model.get_weights()]
Path("seen.json").write_text(json.dumps(seen))

model.layers[-1].save_own_variables = lambda _: os.kill(os.getpid(), signal.SIGKILL)
save_model(model, "model.keras", [])
