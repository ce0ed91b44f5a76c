"""Our three callbacks, with no argument left at its default."""

from tensorflow_progress import EventSummaryWriter, TQDMProgressBar, TrainingReport

ARGUMENTS = {
    TQDMProgressBar: {
        "metrics_separator": " · ",
        "overall_bar_format": "{n_fmt}/{total_fmt} {bar}",
        "epoch_bar_format": "{n_fmt} {desc}",
        "metrics_format": "{name}={value:.2f}",
        "update_per_second": 2.5,
        "leave_epoch_progress": False,
        "leave_overall_progress": False,
        "show_epoch_progress": False,
        "show_overall_progress": False,
        "metrics": ["loss", "précision [損失]*"],
        "desc": "fold 3",
    },
    TrainingReport: {
        "every": 7,
        "logger": "train",
        "metrics": ["loss"],
        "measure_input": True,
        "time_limit": "4h",
        "json_lines": True,
    },
    EventSummaryWriter: {
        "log_dir": "logs/é [1]*",
        "every": "5m",
        "hparams": {"é/lr": 1e-05, "sizes": [8, 4], "clip": None},
    },
}


def callbacks():
    return [kind(**arguments) for kind, arguments in ARGUMENTS.items()]
