"""Trains on two servers on this machine, through a real recovery, and prints what it saw.

Servers live until their process ends, so tests run this module in one of its own.
"""

import json
import sys

import tensorflow as tf

from tensorflow_progress import IterationsPerLoopHook, MultiHostDatasetInitializerHook, ProgressHook
from tests.support.device_loop import device_loop, v1
from tests.support.ports import free_addresses


def start_servers():
    cluster = {"worker": free_addresses(2)}
    return [tf.distribute.Server(cluster, "worker", index) for index in range(2)]


def main(folder):
    servers, iterators = start_servers(), []
    for host, first in enumerate((0, 1000)):
        with tf.device(f"/job:worker/task:{host}"):
            data = tf.data.Dataset.range(first, first + 100)
            iterators.append(v1.data.make_initializable_iterator(data))

    def step():
        batches = []
        for host, iterator in enumerate(iterators):
            with tf.device(f"/job:worker/task:{host}"):
                batches.append(iterator.get_next())
        return tf.add_n(batches)

    loop = device_loop(step)
    progress = ProgressHook({"sum": loop}, last_step=23, log_dir=f"{folder}/logs", log_every=1)
    hooks = [
        MultiHostDatasetInitializerHook([iterator.initializer for iterator in iterators]),
        IterationsPerLoopHook(4, last_step=23, checkpoint_steps=10),
        progress,
    ]
    calls = []
    with v1.train.MonitoredTrainingSession(
        servers[0].target, checkpoint_dir=f"{folder}/model", save_checkpoint_steps=10, hooks=hooks
    ) as session:
        while not session.should_stop():
            value = session.run(loop)
            calls.append([progress.progress.global_step, int(value)])
            if len(calls) == 5:
                v1.Session.reset(servers[0].target)
    print(json.dumps(calls))


if __name__ == "__main__":
    with tf.Graph().as_default():
        main(sys.argv[1])
