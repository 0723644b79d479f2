tenure_module(compiler
  arrays.cpp batch.cpp bindings.cpp bound.cpp catalogue.cpp generated.cpp interpreter.cpp lapack.cpp launch.cpp
  machine_code.cpp program.cpp replay.cpp shortcuts.cpp)
tenure_simd_sources(compiler
  serial/blas.cpp serial/lapack.cpp steps/control.cpp steps/direct.cpp steps/elementwise.cpp
  steps/matrix.cpp steps/orthogonal.cpp steps/reductions.cpp steps/transfer.cpp)
# These are vectorised by hand. -O3 would only clone their loops, and double the time that they take to build.
# Packing a Matrix's sizes into vectors stalls the loads that follow, for as long as a small kernel runs.
set_source_files_properties(steps/control.cpp steps/matrix.cpp steps/orthogonal.cpp steps/reductions.cpp
  PROPERTIES COMPILE_OPTIONS "$<$<CONFIG:Release>:-O2>;-fno-tree-slp-vectorize")
target_include_directories(compiler SYSTEM PRIVATE ${Python_NumPy_INCLUDE_DIRS})

# The CUDA back end compiles the same kernels at run time.
install(DIRECTORY kernels DESTINATION tenure/compiler)
