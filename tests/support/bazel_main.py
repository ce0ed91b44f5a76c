"""Runs the test files that a Bazel target names."""

import os
import sys

import pytest

if __name__ == "__main__":
    scratch = os.environ["TEST_TMPDIR"]
    os.environ.update(HOME=scratch, HYPOTHESIS_STORAGE_DIRECTORY=f"{scratch}/hypothesis")
    sys.exit(pytest.main(["-p", "no:cacheprovider", f"--basetemp={scratch}/tests", *sys.argv[1:]]))
