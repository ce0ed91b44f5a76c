"""The parts of the reader, from bytes up: window, framing, scanner, values, blobs, bulk, tail."""
