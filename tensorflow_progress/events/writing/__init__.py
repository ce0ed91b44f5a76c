"""The parts of the writer: encoding, the background spool, and the sinks it writes to."""
