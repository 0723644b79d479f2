"""The runtime's whole arena: a planned part for tensors and kernels' scratch, and a persistent part."""
