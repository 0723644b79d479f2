"""Tries the CUDA back end on a machine without a network: `python -m tests.cuda.trial --help`.

It imports only the standard library. Tenure comes from the wheels that `make gpu-kit` made, and everything
else from the Python that runs this.
"""
