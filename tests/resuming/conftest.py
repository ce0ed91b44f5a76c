import pytest

from tensorflow_progress.resuming import lock, saver


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    """Every epoch is saved, and waits are short."""
    monkeypatch.delenv("SLURM_JOB_END_TIME", raising=False)
    monkeypatch.setattr(saver.Saver, "is_affordable", lambda self: self.flush(10, tries=1) or True)
    monkeypatch.setattr(saver, "_FIRST_RETRY_SECONDS", 0.01)
    monkeypatch.setattr(lock, "RENEW_SECONDS", 0.2)
