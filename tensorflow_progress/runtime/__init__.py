"""What the process offers: streams, logging, storage, signals, and its place in a job."""
