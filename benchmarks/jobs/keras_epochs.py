"""Trains with Keras on request. For each line "NETWORK graph|eager STEPS" on standard input, it
prints the wall and CPU seconds of one step."""

import functools
import sys
import time

import numpy as np
import tensorflow as tf

layers = tf.keras.layers
BATCH = 32


def convolutions() -> tuple[tf.keras.Model, np.ndarray]:
    model = tf.keras.Sequential(
        [
            layers.Conv2D(16, 3, activation="relu"),
            layers.MaxPooling2D(),
            layers.Conv2D(32, 3, activation="relu"),
            layers.Flatten(),
            layers.Dense(10, activation="softmax"),
        ]
    )
    return model, np.random.rand(BATCH, 28, 28, 1).astype("float32")


def transformer() -> tuple[tf.keras.Model, np.ndarray]:
    tokens = layers.Input((64,), dtype="int32")
    x = layers.Embedding(1000, 128)(tokens)
    for _ in range(2):
        x = layers.LayerNormalization()(x + layers.MultiHeadAttention(4, 32)(x, x))
        x = layers.LayerNormalization()(x + layers.Dense(128)(layers.Dense(512, "relu")(x)))
    classes = layers.Dense(10, activation="softmax")(layers.GlobalAveragePooling1D()(x))
    return tf.keras.Model(tokens, classes), np.random.randint(1000, size=(BATCH, 64))


class Stopwatch(tf.keras.callbacks.Callback):
    """Leaves out the first step, which waits for `fit` to set up its input."""

    def on_train_batch_end(self, batch: int, logs: object = None) -> None:
        now = np.array([time.monotonic(), time.process_time()])
        if batch == 0:
            self.start = now
        else:
            self.step = (now - self.start) / batch


@functools.cache
def compiled(network: str, mode: str) -> tuple[tf.keras.Model, tf.data.Dataset]:
    model, inputs = {"convolutions": convolutions, "transformer": transformer}[network]()
    model.compile("adam", "sparse_categorical_crossentropy", run_eagerly=mode == "eager")
    return model, tf.data.Dataset.from_tensors((inputs, np.arange(BATCH) % 10)).repeat()


for line in sys.stdin:
    network, mode, steps = line.split()
    model, batches = compiled(network, mode)
    stopwatch = Stopwatch()
    model.fit(batches, steps_per_epoch=1 + int(steps), verbose=0, callbacks=[stopwatch])
    print(*stopwatch.step, flush=True)
