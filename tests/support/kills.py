"""Kills a training script at random moments until it ends, and compares it with an unbroken run.

usage: python -m tests.support.kills FOLDER KILLS [SEED]

Each attempt is a fork of this process, which has imported Keras and run nothing with it.
"""

import collections
import json
import os
import random
import signal
import sys
import time
import traceback
import zipfile
from pathlib import Path

from tensorflow_progress import read_scalars, summarize
from tensorflow_progress.resuming import saver
from tests.support import resumable_job as job
from tests.support.models import hooks

MOMENTS = ("any time", "in our save", "between the saves", "any time", "in the best model's save")


def attempt(folder, kind, moment=None, count=0, number=0, saves_all=True):
    """Runs the script, and signals it at the moment's `count`th chance. True if that ended it."""
    reader, writer = os.pipe()
    if not (pid := os.fork()):
        try:
            os.close(reader)
            os.dup2(os.open(f"{folder}.txt", os.O_WRONLY | os.O_CREAT | os.O_APPEND), 2)
            saver.MAX_SHARE = 1000 if saves_all else saver.MAX_SHARE
            result = script(folder, kind, moment, count, writer)
            Path(f"{folder}.json").write_text(json.dumps(result))
            os._exit(0)
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(1)
    os.close(writer)
    if os.read(reader, 1):
        time.sleep(random.uniform(0, 0.1) if moment == "any time" else 0)
        os.kill(pid, number)
    os.close(reader)
    status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    assert status in (0, -number), Path(f"{folder}.txt").read_text()
    return status != 0


def script(folder, kind, moment, count, pipe):
    chances = iter(range(10**6))

    def reached(name):
        if name == moment and next(chances) == count:
            os.write(pipe, b"!")
            time.sleep(0 if name == "any time" else 1)

    def write_then_report(archive, name, *arguments, write=zipfile.ZipFile.writestr):
        write(archive, name, *arguments)
        reached("in our save" if name == "record.json" else "")

    def save_layer(layer, store, save=job.keras.layers.Dense.save_own_variables):
        save(layer, store)
        reached("in the best model's save")

    def after_the_others(self, epoch, logs=None):
        if logs["val_loss"] < min(self.model.history.history.get("val_loss", [1e9])):
            reached("between the saves")
        reached("any time")

    zipfile.ZipFile.writestr = write_then_report
    job.keras.layers.Dense.save_own_variables = save_layer
    result = job.train(folder, kind, [*job.displays(folder), hooks(on_epoch_end=after_the_others)])
    return result | logged(folder)


def logged(folder):
    """The event log's curves by epoch and by step, and what `status` makes of it."""
    runs = read_scalars(f"{folder}/events")
    curves = {
        f"{run} {tag}": sorted(
            dict(zip(one.steps.tolist(), one.values.tolist(), strict=True)).items()
        )
        for run in runs
        for tag, one in runs[run].items()
        if tag.startswith(("epoch_", "evaluation_"))
    }
    assert "validation epoch_loss" in curves
    [summary] = summarize(f"{folder}/events")
    status = [summary.state, summary.completed_epochs, summary.step]
    return {"curves": curves, "status": status, "table": [dict(e.metrics) for e in summary.epochs]}


def main(root, kills, seed=0):
    Path(root).mkdir(exist_ok=True)
    random.seed(int(seed))
    choose, done, runs = random.Random(int(seed)), collections.Counter(), 0
    while done.total() < int(kills):
        kind = job.DATA_KINDS[runs % 2]
        unbroken, folder = f"{root}/{kind}", f"{root}/run{runs}"
        if runs < 2:
            attempt(unbroken, kind, saves_all=False)
        for _ in range(min(int(kills) - done.total(), choose.randint(3, 6))):
            moment = MOMENTS[(done.total() + runs) % len(MOMENTS)]
            number = choose.choice([signal.SIGKILL, signal.SIGTERM])
            count = choose.randrange(6 if moment in MOMENTS[:2] else 2)
            if not attempt(folder, kind, moment, count, number, saves_all=choose.random() < 0.7):
                break
            done[f"{number.name} {moment}"] += 1
        attempt(folder, kind)
        expected, found = (json.loads(Path(f"{f}.json").read_text()) for f in (unbroken, folder))
        different = {
            key: (found[key], expected[key]) for key in found if found[key] != expected[key]
        }
        assert not different, (folder, list(different), different)
        runs += 1
    print(f"{runs} runs ended bit-identical after {done.total()} kills:", sorted(done.items()))


if __name__ == "__main__":
    main(*sys.argv[1:])
