// What the kernels that tenure.cuda.source prints are made of.
#pragma once

#include "compiler/kernels/elements.h"
#include "compiler/kernels/elementwise.h"
#include "compiler/kernels/indexing.h"
#include "stage.h"

// With scratch in an arena, steps of one form share their code, which keeps long programs quick to compile.
#if TENURE_IN_REGISTERS
#define TENURE_STEP __device__ __forceinline__
#else
#define TENURE_STEP __device__ __noinline__
#endif

namespace tenure::cuda {

// Once steps are inlined, the compiler would fuse one step's product with the next one's sum, which neither
// NumPy nor the CPU does: sqrt(a * a - b * b) could be NaN where a equals b. It never fuses these.
// clang-format off
template <> TENURE_INLINE float add(float a, float b) { return __fadd_rn(a, b); }
template <> TENURE_INLINE float subtract(float a, float b) { return __fsub_rn(a, b); }
template <> TENURE_INLINE float multiply(float a, float b) { return __fmul_rn(a, b); }
template <> TENURE_INLINE double add(double a, double b) { return __dadd_rn(a, b); }
template <> TENURE_INLINE double subtract(double a, double b) { return __dsub_rn(a, b); }
template <> TENURE_INLINE double multiply(double a, double b) { return __dmul_rn(a, b); }
// clang-format on

// An operand, whose sizes and strides are in its type so that each step is compiled for its own.
template <class T, Index rows, Index cols, Index row_stride, Index col_stride>
struct At {
  T* data;

  TENURE_INLINE Matrix<T> matrix() const { return {data, rows, cols, row_stride, col_stride}; }
};

template <auto kernel, class... Operands>
TENURE_STEP auto run(Operands... operands) {
  return kernel(operands.matrix()...);
}

// The signature picks the function from among the overloads and templates of its name.
template <class Signature, Signature* function, class... Operands>
TENURE_STEP void run_map(Operands... operands) {
  map<function>(operands.matrix()...);
}

// A system's status is the first way in which it failed.
TENURE_INLINE void note(int& status, bool failed, int failure) {
  if (failed && !status) status = failure;
}

template <class Mask>
TENURE_INLINE bool is_set(Mask mask) {
  return *mask.data != 0;
}

template <class V, class To>
TENURE_STEP void invalidate(To to) {
  const auto out = to.matrix();
  Index left = out.rows * out.cols;
  while (left-- > 0) to_element(out(left / out.cols, left % out.cols), not_a_number<V>());
}

template <class To, class Table, class Indices>
TENURE_STEP void gather(To to, Table table, Indices indices) {
  gather_lane(to.matrix(), table.matrix(), indices.matrix(), 0);
}

// One computed address would move all of a thread's cells from registers to local memory. So these visit
// every row of the table, and select.
template <class V>
TENURE_INLINE void take_in_registers(Matrix<V> out, Matrix<V> table, Matrix<V> indices) {
  for (Index i = 0; i < out.rows; ++i) {
    for (Index row = 0; row < table.rows; ++row) {
      const bool is_reached = row == 0 || indices[i] >= row;
      for (Index j = 0; j < out.cols; ++j) out(i, j) = is_reached ? table(row, j) : out(i, j);
    }
  }
}

template <bool adds, class V>
TENURE_INLINE void put_in_registers(Matrix<V> table, Matrix<V> indices, Matrix<V> rows, Matrix<V> mask) {
  for (Index i = 0; i < rows.rows; ++i) {
    const Index picked = mask[0] != 0 ? row_at(indices[i], table.rows) : -1;
    for (Index row = 0; row < table.rows; ++row) {
      for (Index j = 0; j < rows.cols; ++j)
        table(row, j) = row != picked ? table(row, j) : adds ? add(table(row, j), rows(i, j)) : rows(i, j);
    }
  }
}

// A thread that moves its system by itself makes the warp touch 32 sectors with each access, however little
// it takes from them. These take `width` elements at once, which the rows must be aligned for.
template <int width, class V, class Stored>
TENURE_INLINE void load_rows(Matrix<V> to, Matrix<Stored> from) {
  const Index whole = to.cols - to.cols % width;
  for (Index i = 0; i < to.rows; ++i) {
    for (Index j = 0; j < whole; j += width) {
      const Packet<Stored, width> packet = reinterpret_cast<const Packet<Stored, width>&>(from(i, j));
      for (int k = 0; k < width; ++k) to(i, j + k) = from_element<V>(packet.elements[k]);
    }
    for (Index j = whole; j < to.cols; ++j) to(i, j) = from_element<V>(from(i, j));
  }
}

template <int width, class Stored, class V>
TENURE_INLINE void store_rows(Matrix<Stored> to, Matrix<V> from) {
  const Index whole = to.cols - to.cols % width;
  for (Index i = 0; i < to.rows; ++i) {
    for (Index j = 0; j < whole; j += width) {
      Packet<Stored, width> packet;
      for (int k = 0; k < width; ++k) to_element(packet.elements[k], from(i, j + k));
      reinterpret_cast<Packet<Stored, width>&>(to(i, j)) = packet;
    }
    for (Index j = whole; j < to.cols; ++j) to_element(to(i, j), from(i, j));
  }
}

// The warp moves a matrix that has no gaps in its argument, in chunks of 256 bytes from each system.
template <class V>
inline constexpr int kChunk = 256 / sizeof(V);

template <int size, int chunk, class Move>
TENURE_INLINE void in_chunks(Move move) {
#if !TENURE_IN_REGISTERS
#pragma unroll 1
#endif
  for (int done = 0; done < size; done += chunk) move(done, size - done < chunk ? size - done : chunk);
}

template <class T, Order order, class Warp, class V, Index rows, Index cols, Index down, Index across>
TENURE_INLINE void load_together(const Warp& warp, int argument, Index offset,
                                 At<V, rows, cols, down, across> to) {
  constexpr int chunk = rows * cols < kChunk<V> ? rows * cols : kChunk<V>;
  const V* const row = warp.row_of_system();
  in_chunks<rows * cols, chunk>([&](int done, int length) {
    warp.template fetch<T, chunk, order>(0, argument, offset + done, 0, length);
    await_fetches();
    for (int k = 0; k < length; ++k) to.matrix()((done + k) / cols, (done + k) % cols) = row[k];
    __syncwarp();
  });
}

template <class T, Order order, class Warp, class V, Index rows, Index cols, Index down, Index across>
TENURE_INLINE void store_together(const Warp& warp, int argument, Index offset,
                                  At<V, rows, cols, down, across> from) {
  constexpr int chunk = rows * cols < kChunk<V> ? rows * cols : kChunk<V>;
  in_chunks<rows * cols, chunk>([&](int done, int length) {
    for (int k = 0; k < length; ++k) warp.row()[k] = from.matrix()((done + k) / cols, (done + k) % cols);
    __syncwarp();
    warp.template flush<T, chunk, order>(kAllLanes, 0, argument, offset + done, 0, length);
    __syncwarp();
  });
}

template <int width, class To, class From>
TENURE_STEP void load(To to, From from) {
  load_rows<width>(to.matrix(), from.matrix());
}

template <int width, class To, class From>
TENURE_STEP void store(To to, From from) {
  store_rows<width>(to.matrix(), from.matrix());
}

}  // namespace tenure::cuda
