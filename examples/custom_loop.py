"""A `tf.GradientTape` loop under `Monitor`, with timed blocks and two validation sets."""

import tempfile

import keras
import tensorflow as tf
from sklearn.datasets import load_digits

from tensorflow_progress import Monitor

images, labels = load_digits(return_X_y=True)
digits = tf.data.Dataset.from_tensor_slices(((images / 16).astype("float32"), labels))
training = digits.skip(320).shuffle(1500).repeat().batch(32)
clean = digits.take(320).batch(32)
noisy = clean.map(lambda x, y: (x + tf.random.normal(tf.shape(x), stddev=0.3), y))

model = keras.Sequential([keras.layers.Dense(64, activation="relu"), keras.layers.Dense(10)])
cross_entropy = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
optimizer = keras.optimizers.Adam(0.01)

log_dir = tempfile.mkdtemp(prefix="digits-")
with Monitor(steps=150, validate_every=50, report=50, log_dir=log_dir) as monitor:
    for x, y in monitor.iterate(training):
        with monitor.time("forward"), tf.GradientTape() as tape:
            loss = cross_entropy(y, model(x))
        with monitor.time("backward"):
            gradients = tape.gradient(loss, model.trainable_weights)
            optimizer.apply_gradients(zip(gradients, model.trainable_weights, strict=True))
        monitor.step(loss=loss)

        if monitor.validation_due:
            for name, data in (("", clean), ("noisy", noisy)):
                for x, y in monitor.validate(data, name):
                    monitor.step(loss=cross_entropy(y, model(x)))
