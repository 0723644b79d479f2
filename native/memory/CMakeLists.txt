find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module NumPy)

tenure_module(memory
  arguments.cpp bindings.cpp borrowed.cpp device.cpp dlpack.cpp handle.cpp
  layout.cpp numpy.cpp objects.cpp operands.cpp pool.cpp source.cpp)
target_include_directories(memory SYSTEM PRIVATE ${Python_NumPy_INCLUDE_DIRS})
# As one unit, the calls that an allocation makes across files are inlined, and nanobind is parsed once.
set_target_properties(memory PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
