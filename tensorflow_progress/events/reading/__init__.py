"""The parts of the reader, from bytes up: window, framing, scanner, values, bulk, tail."""
