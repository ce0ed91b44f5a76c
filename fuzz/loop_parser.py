"""Holds the loop parser against a second reading of its grammar, written without a regex.

With atheris installed: python fuzz/loop_parser.py -max_total_time=600
"""

import sys

import atheris

with atheris.instrument_imports(include=["tensorflow_progress"]):
    from tensorflow_progress import LoopSizer, parse_iterations_per_loop

SECONDS = {"s": 1, "m": 60, "h": 3600}


@atheris.instrument_func
def expected(value: object) -> tuple[int, str] | None:
    amount, unit = 0, "count"
    if type(value) is int:
        amount = value
    elif isinstance(value, str):
        digits, scale = value.strip(), 1
        if digits[-1:] in SECONDS:
            digits, scale, unit = digits[:-1], SECONDS[digits[-1]], "seconds"
        if digits.isascii() and digits.isdigit() and digits[0] != "0" and len(digits) < 100:
            amount = int(digits) * scale
    return (amount, unit) if 0 < amount < 2**31 else None


def check(data: bytes) -> None:
    source = atheris.FuzzedDataProvider(data)
    samples = [(source.ConsumeInt(5), source.ConsumeFloat()) for _ in range(len(data) // 64)]
    value = source.PickValueInList(
        [
            lambda: source.ConsumeBytes(len(data)).decode("latin-1"),
            lambda: source.ConsumeUnicode(len(data)),
            lambda: source.ConsumeInt(min(len(data), 4000)),
            source.ConsumeFloat,
            source.ConsumeBool,
        ]
    )()
    try:
        result = parse_iterations_per_loop(value)
    except ValueError as error:
        assert expected(value) is None
        assert len(str(error)) < 400 and str(error).isprintable()
        return
    assert result == expected(value)
    sizer = LoopSizer(value)
    for steps, seconds in samples:
        sizer.record(steps, seconds)
        assert 1 <= sizer.next_size(0) < 2**31


if __name__ == "__main__":
    atheris.Setup(sys.argv, check)
    atheris.Fuzz()
