// The kernels around cuBLAS and cuSOLVER. Each runs one step of a program on a whole batch, with a thread for
// each element. tenure.cuda.large.kernels packs their parameter, and names their operands in order.
#pragma once

#include "compiler/kernels/elements.h"
#include "compiler/kernels/elementwise.h"
#include "compiler/kernels/indexing.h"
#include "grid.h"

namespace tenure::cuda::large {

// What has become of a system. It is live while `paused` is 0, and only then can it fail.
struct State {
  int code;    // Of its first failure.
  int paused;  // The depth of the masked loop that it has left, or kStopped.
};
inline constexpr int kStopped = -1;

// The parameter. An operand with a null address is absent.
template <int rank>
struct Sweep {
  struct Operand {
    char* address;
    Index rows, cols, row_stride, col_stride;  // In elements.
    Index strides[rank];                       // From system to system, in bytes.
  };

  Index systems, value;  // Each kernel says what the value means.
  Index shape[rank];
  Operand operands[9];

  template <class T>
  TENURE_INLINE Matrix<T> at(int operand, Index system) const {
    const Operand& x = operands[operand];
    char* address = x.address;
    for (int axis = rank - 1; axis > 0; --axis) {
      address += system % shape[axis] * x.strides[axis];
      system /= shape[axis];
    }
    return {reinterpret_cast<T*>(address + system * x.strides[0]), x.rows, x.cols, x.row_stride,
            x.col_stride};
  }

  // A flag is one int for each system.
  TENURE_INLINE int& flag(int operand, Index system) const { return at<int>(operand, system)[0]; }
  TENURE_INLINE State& state(int operand, Index system) const { return at<State>(operand, system)[0]; }
  TENURE_INLINE bool has(int operand) const { return operands[operand].address; }
  TENURE_INLINE bool is_set(int operand, Index system) const { return has(operand) && flag(operand, system); }

  // Calls visit(system, i, j) for each element of the first operand. Neighbouring threads take neighbours in
  // its memory.
  template <class Visit>
  TENURE_INLINE void each(Visit visit) const {
    const Operand& x = operands[0];
    const bool by_columns = x.row_stride == 1;
    const Index size = x.rows * x.cols, run = by_columns ? x.rows : x.cols;
    for (Index index = thread_index(); index < systems * size; index += thread_count()) {
      const Index system = index / size, rest = index - system * size;
      const Index outer = rest / run, inner = rest - outer * run;
      visit(system, by_columns ? inner : outer, by_columns ? outer : inner);
    }
  }

  template <class Visit>
  TENURE_INLINE void each_system(Visit visit) const {
    for (Index system = thread_index(); system < systems; system += thread_count()) visit(system);
  }

  // The value is the failure's code. Threads that race here write the same one.
  TENURE_INLINE void fail(int states, Index system) const {
    State& x = state(states, system);
    if (!x.code && !x.paused) x.code = value;
  }
};

// (to, from)
template <class V, class To, class From>
TENURE_INLINE void convert(const auto& sweep) {
  sweep.each([&](Index s, Index i, Index j) {
    to_element(sweep.template at<To>(0, s)(i, j), from_element<V>(sweep.template at<From>(1, s)(i, j)));
  });
}

// (out, inputs...). The signature picks the function from among the overloads and templates of its name.
template <class V, class Signature, Signature* function, int... inputs>
TENURE_INLINE void apply(const auto& sweep) {
  sweep.each([&](Index s, Index i, Index j) {
    sweep.template at<V>(0, s)(i, j) = function(sweep.template at<V>(inputs, s)(i, j)...);
  });
}

// (out, table, indices)
template <class V, class Stored>
TENURE_INLINE void take_rows(const auto& sweep) {
  sweep.each([&](Index s, Index i, Index j) {
    const Matrix<Stored> table = sweep.template at<Stored>(1, s);
    const Index row = row_at(sweep.template at<V>(2, s)[i], table.rows);
    sweep.template at<V>(0, s)(i, j) = from_element<V>(table(row, j));
  });
}

// (output, states)
template <class V, class Stored>
TENURE_INLINE void invalidate(const auto& sweep) {
  sweep.each([&](Index s, Index i, Index j) {
    if (sweep.state(1, s).paused == kStopped)
      to_element(sweep.template at<Stored>(0, s)(i, j), not_a_number<V>());
  });
}

// (parts, a). Of p parts, part j reduces the elements j, j + p, j + 2p and so on of its row.
template <class V, auto kernel>
TENURE_INLINE void reduce_parts(const auto& sweep) {
  sweep.each([&](Index s, Index i, Index j) {
    const Matrix<V> parts = sweep.template at<V>(0, s), a = sweep.template at<V>(1, s);
    const Index count = (a.cols - j + parts.cols - 1) / parts.cols;
    kernel(parts.block(i, j, 1, 1), Matrix<V>{&a(i, j), 1, count, 0, a.col_stride * parts.cols});
  });
}

// (operands...). One thread runs a whole system's step, with the kernel that the CPU has for it.
template <class V, auto kernel, int... operands>
TENURE_INLINE void serial(const auto& sweep) {
  sweep.each_system([&](Index s) { kernel(sweep.template at<V>(operands, s)...); });
}

// (operands..., states). As `serial`, for a kernel that says whether it failed.
template <class V, auto kernel, int... operands>
TENURE_INLINE void serial_failing(const auto& sweep) {
  sweep.each_system([&](Index s) {
    if (kernel(sweep.template at<V>(operands, s)...)) sweep.fail(sizeof...(operands), s);
  });
}

// The kernels that a module has together, since they depend on nothing but the float type.
template <class V, int rank>
struct Fixed : Sweep<rank> {
  using Sweep<rank>::each, Sweep<rank>::each_system, Sweep<rank>::fail, Sweep<rank>::flag, Sweep<rank>::has,
      Sweep<rank>::is_set, Sweep<rank>::state, Sweep<rank>::value;

  TENURE_INLINE Matrix<V> matrix(int operand, Index s) const { return this->template at<V>(operand, s); }

  // (slot). It gets the value's bytes.
  TENURE_INLINE void set() const {
    each_system([&](Index s) { this->template at<Index>(0, s)[0] = value; });
  }

  // (pointers, a)
  TENURE_INLINE void point() const {
    each_system([&](Index s) { this->template at<V*>(0, s)[0] = matrix(1, s).data; });
  }

  // (to, from)
  TENURE_INLINE void copy() const { convert<V, V, V>(*this); }

  // (to, from), with zeros below the diagonal.
  TENURE_INLINE void copy_upper() const {
    each([&](Index s, Index i, Index j) { matrix(0, s)(i, j) = i > j ? V{} : matrix(1, s)(i, j); });
  }

  // (pivots, rows), from integers that count from 1.
  TENURE_INLINE void copy_pivots() const {
    each([&](Index s, Index, Index j) { matrix(0, s)[j] = this->template at<int>(1, s)[j] - 1; });
  }

  // (a, not_finite, only). Looks at the lower triangle if the value is set, and only where `only` is.
  TENURE_INLINE void find_not_finite() const {
    each([&](Index s, Index i, Index j) {
      if ((has(2) && !flag(2, s)) || (value && j > i)) return;
      if (!(absolute(matrix(0, s)(i, j)) < infinity<V>())) flag(1, s) = 1;
    });
  }

  // (a, not_finite). A library never sees a matrix that is not finite, on which it could loop.
  TENURE_INLINE void replace_by_identity() const {
    each([&](Index s, Index i, Index j) {
      if (flag(1, s)) matrix(0, s)(i, j) = i == j;
    });
  }

  // (diagonal, failed). An element fails if it is zero or, if the value is set, unless it is positive.
  TENURE_INLINE void check_diagonal() const {
    each([&](Index s, Index, Index j) {
      const V x = matrix(0, s)[j];
      if (value ? !(x > 0) : x == 0) flag(1, s) = 1;
    });
  }

  // (result, not_finite, failed, states). Either flag makes it NaN, but only a finite matrix can fail.
  TENURE_INLINE void conclude() const {
    each([&](Index s, Index i, Index j) {
      if (!flag(1, s) && !is_set(2, s)) return;
      matrix(0, s)(i, j) = not_a_number<V>();
      if (!flag(1, s)) fail(3, s);
    });
  }

  // (out, mask, x, states)
  TENURE_INLINE void singular_where() const {
    each([&](Index s, Index i, Index j) {
      const bool failed = matrix(1, s)(i, j) != 0;
      matrix(0, s)(i, j) = failed ? not_a_number<V>() : matrix(2, s)(i, j);
      if (failed) fail(3, s);
    });
  }

  // (out, product, c, alpha, beta)
  TENURE_INLINE void scale_and_add() const {
    each([&](Index s, Index i, Index j) {
      const V scaled = matrix(3, s)[0] * matrix(1, s)(i, j), beta = matrix(4, s)[0];
      matrix(0, s)(i, j) = beta == 0 ? scaled : scaled + beta * matrix(2, s)(i, j);
    });
  }

  // (first row of b, b, pivots). The exchanges depend on each other, so a thread takes a whole column.
  TENURE_INLINE void swap_rows() const {
    each([&](Index s, Index, Index j) {
      const Matrix<V> b = matrix(1, s), pivots = matrix(2, s);
      for (Index k = 0; k < pivots.cols; ++k) {
        if (!(pivots[k] >= k && pivots[k] < b.rows)) return poison(b.block(0, j, b.rows, 1), true);
        const V x = b(k, j);
        b(k, j) = b(Index(pivots[k]), j);
        b(Index(pivots[k]), j) = x;
      }
    });
  }

  // (c, values, cutoff). Divides row i by singular value i, or clears it if that counts as zero. What is not
  // finite becomes NaN either way.
  TENURE_INLINE void divide_rows() const {
    each([&](Index s, Index i, Index j) {
      const Matrix<V> values = matrix(1, s);
      V& x = matrix(0, s)(i, j);
      const bool counts = values[i] > 0 && !(values[i] <= matrix(2, s)[0] * values[0]);
      x = (counts ? x / values[i] : V{}) + (x - x);
    });
  }

  // (mask, states, any live). The value is the loop's depth.
  TENURE_INLINE void narrow() const {
    each_system([&](Index s) {
      int& paused = state(1, s).paused;
      if (!paused && matrix(0, s)[0] == 0) paused = value;
      if (!paused && has(2)) flag(2, s) = 1;
    });
  }

  // (states). Ends the loop whose depth is the value.
  TENURE_INLINE void widen() const {
    each_system([&](Index s) {
      if (state(0, s).paused == value) state(0, s).paused = 0;
    });
  }

  // (predicate, mask, states)
  TENURE_INLINE void stop() const {
    each_system([&](Index s) {
      if (state(2, s).paused || matrix(0, s)[0] == 0 || matrix(1, s)[0] == 0) return;
      fail(2, s);
      state(2, s).paused = kStopped;
    });
  }

  // (states, the prologue's state)
  TENURE_INLINE void inherit() const {
    each_system([&](Index s) {
      if (state(1, s).code == value) fail(0, s);
    });
  }

  // (info, states, failed). The value has the bits of a code that `info` gets.
  TENURE_INLINE void report() const {
    each_system([&](Index s) {
      flag(0, s) = state(1, s).code & value;
      if (has(2) && flag(0, s)) flag(2, s) = 1;
    });
  }
};

}  // namespace tenure::cuda::large
