"""Executes a real notebook in a kernel of this interpreter."""

import pytest


def run_notebook(*cells):
    nbclient, nbformat = pytest.importorskip("nbclient"), pytest.importorskip("nbformat")
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(cell) for cell in cells])
    return nbclient.NotebookClient(notebook, timeout=300, kernel_name="python3").execute()


def run_in_console(code):
    """The messages that a front end gets which sends no more than qtconsole does."""
    manager, client = pytest.importorskip("jupyter_client.manager").start_new_kernel()
    messages = []
    try:
        reply = client.execute_interactive(code, output_hook=messages.append, timeout=120)
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)
    assert reply["content"]["status"] == "ok"
    return messages


def shown_text(cell, form="text/plain"):
    texts = (output.data.get(form) for output in cell.outputs if "data" in output)
    return "\n".join(filter(None, texts))
