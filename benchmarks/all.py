"""Runs every benchmark, each in a process of its own, and prints the tables of the manual."""

import subprocess
import sys
from pathlib import Path

BENCHMARKS = {
    "time_left": "The time left",
    "early_stopping": "The time left with early stopping",
    "step_cost": "A step",
    "fit_overhead": "A whole fit",
    "printing": "Printing under the bar",
    "notebook": "In a notebook",
    "writing": "Writing event files",
    "reading": "Reading event files",
    "command_line": "Summaries and the command line",
    "far_store": "A store that is far away",
    "sweeps": "Sweeps",
    "saving": "Saving",
    "resuming": "Checkpoints",
    "device_loops": "Device loops",
}

if __name__ == "__main__":
    failed = []
    for name, title in BENCHMARKS.items():
        print(f"\n## {title}\n", flush=True)
        if subprocess.call([sys.executable, Path(__file__).with_name(f"{name}.py")]):
            failed.append(name)
    sys.exit(f"Failed, or missed a target: {', '.join(failed)}" if failed else 0)
