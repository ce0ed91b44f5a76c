"""One process of a job on this machine, with all three displays.

usage: python -m tests.support.workers KIND FOLDER [EPOCH_IN_WHICH_WORKER_1_DIES]
"""

import contextlib
import os
import signal
import sys

import tensorflow_progress as progress
from tests.support.event_files import wait_until

EPOCHS, STEPS = 4, 5


def displays(folder):
    logger = progress.init_logger("job", f"{folder}/job.log")
    return [
        progress.TQDMProgressBar(),
        progress.TrainingReport(logger=logger),
        progress.EventSummaryWriter(f"{folder}/fit", every=1),
    ]


def epochs_logged(folder):
    """In `train` and `validation` together."""
    runs = progress.ScalarReader(f"{folder}/fit").poll().values()
    return sum(len(run["epoch_loss"].steps) for run in runs if "epoch_loss" in run)


def fit(strategy, folder, dies_in=None):
    import tensorflow as tf

    from tests.support.models import BATCH, arrays, hooks, keras, tiny_model

    def die(self, epoch, logs=None):
        if str(epoch) == dies_in and not progress.is_chief():
            # Nothing else says when the chief's log has reached the disk.
            wait_until(lambda: epochs_logged(folder) >= 2 * epoch)
            os.kill(os.getpid(), signal.SIGKILL)

    with strategy.scope():
        model = tiny_model()
    data = tf.data.Dataset.from_tensor_slices(arrays(STEPS)).batch(BATCH)
    others = [keras.callbacks.BackupAndRestore(f"{folder}/backup"), hooks(on_epoch_begin=die)]
    model.fit(data, epochs=EPOCHS, validation_data=data, callbacks=displays(folder) + others)


def hand_written(strategy, folder):
    import tensorflow as tf

    @tf.function
    def train_step(batch):
        return strategy.reduce("SUM", strategy.run(tf.reduce_sum, [batch]), axis=None)

    data = strategy.experimental_distribute_dataset(tf.data.Dataset.range(8).batch(2))
    with progress.Monitor(report=4, log_dir=f"{folder}/loop", log_every=1) as monitor:
        for batch in monitor.iterate(data):
            monitor.step(total=train_step(batch))


def main(kind, folder, dies_in=None):
    if kind == "multi-worker":
        import tensorflow as tf

        strategy = tf.distribute.MultiWorkerMirroredStrategy()
        fit(strategy, folder, dies_in)
        hand_written(strategy, folder)
    elif kind == "mirrored":
        import tensorflow as tf

        [cpu] = tf.config.list_physical_devices("CPU")
        tf.config.set_logical_device_configuration(
            cpu, [tf.config.LogicalDeviceConfiguration()] * 2
        )
        fit(tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"]), folder)
    else:
        from tests.support import models

        with join(kind, int(os.environ["PROCESS"]), os.environ["ADDRESS"]):
            options = {"epochs": EPOCHS, "validation_data": models.arrays(STEPS)}
            models.fit(models.tiny_model(), displays(folder), STEPS, **options)


@contextlib.contextmanager
def join(kind, rank, address):
    """Joins a process group, which is then all that tells the processes apart."""
    if kind == "torch":
        import torch.distributed as group

        group.init_process_group("gloo", f"tcp://{address}", rank=rank, world_size=2)
        yield
        group.barrier()
    else:
        import jax

        jax.distributed.initialize(
            address,
            2,
            rank,
            cluster_detection_method="deactivate",
            coordinator_bind_address=address,
        )
        yield


if __name__ == "__main__":
    main(*sys.argv[1:])
