// Each source file here and in serial/ lists one family of kernels, for float or double. The last has a null
// name.
#pragma once

#include "compiler/step.h"

// clang-format off
#define TENURE_EACH_FAMILY(X, isa) \
  X(isa, transfer) X(isa, elementwise) X(isa, reduction) X(isa, matrix) \
  X(isa, orthogonal) X(isa, control) X(isa, direct) X(isa, blas) X(isa, lapack)
// clang-format on

#define TENURE_DECLARE_FAMILY(isa, family) \
  namespace tenure::isa {                  \
  template <class T>                       \
  const Kernel* family##_kernels();        \
  }

TENURE_EACH_FAMILY(TENURE_DECLARE_FAMILY, baseline)
TENURE_EACH_FAMILY(TENURE_DECLARE_FAMILY, avx2)
TENURE_EACH_FAMILY(TENURE_DECLARE_FAMILY, avx512)
