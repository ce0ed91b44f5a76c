"""The parts of the writer: encoding, the backlog, its background thread, and the sinks."""
