"""Executes a real notebook in a kernel of this interpreter."""

import pytest


def run_notebook(*cells):
    nbclient, nbformat = pytest.importorskip("nbclient"), pytest.importorskip("nbformat")
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(cell) for cell in cells])
    return nbclient.NotebookClient(notebook, timeout=300, kernel_name="python3").execute()


def shown_text(cell):
    return "\n".join(output.data["text/plain"] for output in cell.outputs if "data" in output)
