# Dependencies come from the Python that .bazelrc names; ./configure.sh writes that file.

py_library(
    name = "tensorflow_progress",
    srcs = glob(["tensorflow_progress/**/*.py"]),
    data = ["tensorflow_progress/py.typed"],
    imports = ["."],
    visibility = ["//visibility:public"],
)

py_library(
    name = "test_support",
    testonly = True,
    srcs = glob([
        "tests/**/conftest.py",
        "tests/support/*.py",
    ]),
    data = ["pyproject.toml"] + glob(["tests/**/version_1/**"]),
    deps = [":tensorflow_progress"],
)

# The tests that need no framework, and one that needs Keras.
TESTS = {
    "alerts": ["alerts/test_*.py"],
    "cli": ["cli/test_*.py"],
    "core": [
        "charts/test_*.py",
        "core/test_*.py",
    ],
    "engine": [
        "engine/test_*.py",
        "test_monitor*.py",
    ],
    "events": ["events/**/test_*.py"],
    "keras": ["callbacks/test_serialization.py"],
    "loops": [
        "calibration/test_execution_cost.py",
        "tpu/test_iterations.py",
        "tpu/test_sizing.py",
    ],
    "reporters": ["reporters/**/test_*.py"],
    "runs": ["runs/test_*.py"],
    "runtime": ["runtime/test_*.py"],
}

FILES = {
    name: glob(
        ["tests/" + pattern for pattern in patterns],
        allow_empty = False,
    )
    for name, patterns in TESTS.items()
}

[
    py_test(
        name = name + "_test",
        srcs = files + ["tests/support/bazel_main.py"],
        args = files,
        legacy_create_init = False,
        main = "tests/support/bazel_main.py",
        # A test of permissions gives up root, and Bazel's sandbox has no other user to become.
        tags = ["no-sandbox"] if name in ("events", "runtime") else [],
        deps = [":test_support"],
    )
    for name, files in FILES.items()
]
