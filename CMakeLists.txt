cmake_minimum_required(VERSION 3.26)
project(tenure LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module NumPy)
find_package(Threads REQUIRED)
find_package(nanobind CONFIG REQUIRED)

set(TENURE_SANITIZE "" CACHE STRING "What to pass to -fsanitize=, such as address,undefined")
if(TENURE_SANITIZE)
  add_compile_options(-fsanitize=${TENURE_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer -g1)
  add_link_options(-fsanitize=${TENURE_SANITIZE})
endif()

add_library(parking OBJECT native/cpu/parking.cpp)
target_include_directories(parking PRIVATE ${PROJECT_SOURCE_DIR}/native)
target_compile_options(parking PRIVATE -Wall -Wextra -fno-exceptions)

# Builds the sources as tenure.<layer>._native. The target is named after the layer.
function(tenure_module layer)
  nanobind_add_module(${layer} NOMINSIZE ${ARGN})
  set_target_properties(${layer} PROPERTIES OUTPUT_NAME _native)
  target_include_directories(${layer} PRIVATE ${PROJECT_SOURCE_DIR}/native)
  target_compile_options(${layer} PRIVATE -Wall -Wextra)
  target_link_libraries(${layer} PRIVATE parking Threads::Threads)
  install(TARGETS ${layer} LIBRARY DESTINATION tenure/${layer})
endfunction()

set(TENURE_FLAGS_baseline "")
set(TENURE_FLAGS_avx2 -mavx2 -mfma)
set(TENURE_FLAGS_avx512 -mavx2 -mfma -mavx512f -mavx512dq -mavx512vl -mavx512bw)
set(TENURE_ISAS baseline)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  list(APPEND TENURE_ISAS avx2 avx512)
endif()

# Adds the sources to a layer once per instruction set, with TENURE_ISA defined as the set's name.
# All that they define or instantiate must lie in a namespace of that name: of two inline functions
# with one name the linker keeps either, and so could put AVX-512 code on the baseline path.
function(tenure_simd_sources layer)
  foreach(isa ${TENURE_ISAS})
    add_library(${layer}_${isa} OBJECT ${ARGN})
    target_include_directories(${layer}_${isa} PRIVATE ${PROJECT_SOURCE_DIR}/native)
    target_compile_definitions(${layer}_${isa} PRIVATE TENURE_ISA=${isa})
    target_compile_options(${layer}_${isa} PRIVATE
      ${TENURE_FLAGS_${isa}} -fno-math-errno -ffp-contract=fast -Wall -Wextra -Wno-psabi)
    target_link_libraries(${layer} PRIVATE ${layer}_${isa})
  endforeach()
endfunction()

file(GLOB layers CONFIGURE_DEPENDS native/*/CMakeLists.txt)
foreach(layer ${layers})
  cmake_path(GET layer PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
