import mmap
import os
import queue
import subprocess
import sys

import pynvml
import pytest

from tensorflow_progress.runtime import cgroup, gpus
from tensorflow_progress.runtime.machine import MachineSampler, _Meter
from tests.support.processes import running

MIB = 2**20


@pytest.fixture
def sample(monkeypatch):
    monkeypatch.setattr("tensorflow_progress.runtime.machine._USUAL_SECONDS", 0.1)
    samples = queue.SimpleQueue()
    sampler = MachineSampler()

    def fresh():
        while not samples.empty():
            samples.get()
        samples.get(timeout=30)  # This one may have been begun before the call.
        return samples.get(timeout=30)

    yield lambda: sampler.start(samples.put), fresh
    sampler.stop()


def test_held_memory_counts_and_a_mapped_file_does_not(sample, tmp_path):
    start, fresh = sample
    start()
    before = fresh()
    with (tmp_path / "data").open("w+b") as file:
        file.truncate(100 * MIB)
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as mapped:
            assert mapped.find(b"x") == -1
            held = b"x" * 100 * MIB
            after = fresh()
    assert after.memory - before.memory == pytest.approx(len(held), rel=0.3)
    assert after.memory_left > 0


def test_child_processes_count(sample):
    start, fresh = sample
    code = f"held = b'x' * {100 * MIB}; print(flush=True)\nwhile True: pass"
    with running([sys.executable, "-c", code], stdout=subprocess.PIPE) as child:
        child.stdout.readline()
        start()
        use = fresh()
        child.kill()
    assert use.children_memory > 100 * MIB
    assert use.cpu_percent > 0


def test_samplers_that_wake_together_share_a_sample():
    meter = _Meter(os.getpid())
    first = meter.read(max_age=60)
    assert meter.read(max_age=60) is first
    assert meter.read(max_age=-1) is not first


def tree(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(f"{text}\n")
    return root


def test_the_tightest_limit_of_a_slurm_job_holds_and_cached_files_are_free(tmp_path):
    job, stat = "sys/fs/cgroup/slurm/job_7", "anon 600\nactive_file 100\ninactive_file 200"
    files = {"proc/self/cgroup": "0::/slurm/job_7/step_0/task_0"}
    for folder, limit in ((job, 1000), (f"{job}/step_0", 5000), (f"{job}/step_0/task_0", "max")):
        files |= {f"{folder}/memory.max": limit, f"{folder}/memory.current": 900}
        files[f"{folder}/memory.stat"] = stat
    assert cgroup.memory_left(tree(tmp_path, files)) == 400


@pytest.mark.parametrize(("limit", "left"), [(1000, 130), (9223372036854771712, None)])
def test_a_version_1_container_that_is_told_the_hosts_path(tmp_path, limit, left):
    files = {
        "proc/self/cgroup": "5:cpu,cpuacct:/docker/abc\n4:memory:/docker/abc\n0::/",
        "sys/fs/cgroup/memory/memory.limit_in_bytes": limit,
        "sys/fs/cgroup/memory/memory.usage_in_bytes": 900,
        "sys/fs/cgroup/memory/memory.stat": "total_active_file 10\ntotal_inactive_file 20",
    }
    assert cgroup.memory_left(tree(tmp_path, files)) == left


def test_no_cgroups(tmp_path):
    assert cgroup.memory_left(tmp_path) is None


@pytest.mark.parametrize(
    ("setting", "chosen"),
    [
        (None, [0, 1, 2]),
        ("", []),
        ("-1", []),
        ("2, 0", [2, 0]),
        ("0,7,1", [0]),
        ("GPU-b", [1]),
        ("GPU-", []),
    ],
)
def test_visible_gpus(setting, chosen):
    assert gpus.visible(["GPU-a1", "GPU-b2", "GPU-c3"], setting) == chosen


def test_gpu_figures_from_a_stand_in_for_the_driver(monkeypatch):
    def rates(device):
        if device == 2:
            raise pynvml.NVMLError(pynvml.NVML_ERROR_NOT_SUPPORTED)
        return pynvml.c_nvmlUtilization_t(gpu=40 * device)

    calls = {
        "nvmlInit": lambda: None,
        "nvmlDeviceGetCount": lambda: 3,
        "nvmlDeviceGetHandleByIndex": lambda index: index,
        "nvmlDeviceGetUUID": "GPU-{}".format,
        "nvmlDeviceGetUtilizationRates": rates,
        "nvmlDeviceGetMemoryInfo": lambda device: pynvml.c_nvmlMemory_t(total=100, used=device),
    }
    for name, call in calls.items():
        monkeypatch.setattr(pynvml, name, call)
    monkeypatch.setattr(gpus, "_devices", gpus._devices.__wrapped__)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "1,2")
    assert gpus.gpu_use() == (40, 3, 200)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert gpus.gpu_use() == (None, None, None)
