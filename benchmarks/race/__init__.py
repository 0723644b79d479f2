"""Ten ordinary jobs in Tenure, Numba, Dr.Jit and JAX. `__main__` says how to run them."""
