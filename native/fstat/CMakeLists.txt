tenure_module(fstat bindings.cpp sweep.cpp text.cpp)
tenure_simd_sources(fstat tables.cpp tile.cpp)

# The CUDA back end compiles the same kernels at run time.
install(DIRECTORY kernels DESTINATION tenure/fstat)
