"""The time left on the fits in benchmarks/fits must not get worse unseen."""

import pytest

replay = pytest.importorskip("benchmarks.replay", reason="benchmarks/ is not at hand")

# The error in percent of each fit's length. Lower a figure when the estimate improves.
ERRORS = {
    "best-checkpoints": 5.03,
    "cached": 5.85,
    "checkpoints-by-step": 2.21,
    "device-loops": 0.41,
    "few-long-epochs": 6.29,
    "many-short-epochs": 1.82,
    "one-pause": 9.26,
    "plain": 5.48,
    "resumed": 3.59,
    "slow-uploads": 0.69,
    "slowing-down": 8.52,
    "uneven-input": 2.52,
    "validation-every-other": 3.15,
}


@pytest.mark.parametrize("path", sorted(replay.FITS.glob("*.json.gz")), ids=lambda path: path.name)
def test_the_error_is_no_greater_than_it_was(path):
    (error,) = replay.errors(path)
    assert error <= ERRORS[path.name.removesuffix(".json.gz")] + 0.05
