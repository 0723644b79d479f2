// Steps that only move numbers. Each takes the target and then the source.
#include "compiler/kernels/elements.h"
#include "compiler/kernels/elementwise.h"
#include "compiler/kernels/indexing.h"
#include "compiler/steps/transpose.h"

namespace tenure::TENURE_ISA {
namespace {

template <class T>
constexpr Element kElement = sizeof(T) == 4 ? Element::float32 : Element::float64;

// These call visit with a null pointer to the type that stores the element.
template <class T, class Visit>
TENURE_INLINE void with_output_type(Element element, Visit visit) {
  switch (element) {
    case Element::boolean:
      return visit(static_cast<Boolean*>(nullptr));
    case Element::int32:
      return visit(static_cast<int*>(nullptr));
    case Element::int64:
      return visit(static_cast<Index*>(nullptr));
    default:
      return visit(static_cast<T*>(nullptr));
  }
}

template <class Visit>
TENURE_INLINE void with_input_type(Element element, Visit visit) {
  switch (element) {
    case Element::float16:
      return visit(static_cast<Half*>(nullptr));
    case Element::float32:
      return visit(static_cast<float*>(nullptr));
    case Element::int8:
      return visit(static_cast<std::int8_t*>(nullptr));
    case Element::int16:
      return visit(static_cast<std::int16_t*>(nullptr));
    case Element::uint8:
      return visit(static_cast<std::uint8_t*>(nullptr));
    case Element::uint16:
      return visit(static_cast<std::uint16_t*>(nullptr));
    case Element::uint32:
      return visit(static_cast<std::uint32_t*>(nullptr));
    case Element::uint64:
      return visit(static_cast<std::uint64_t*>(nullptr));
    default:
      return with_output_type<double>(element, visit);
  }
}

// Calls move(cell, position) for each element, with its position in a system of the argument.
template <class V, class Move>
TENURE_INLINE void for_each_element(const Matrix<V>& cells, const Operand& x, const Frame& frame, Move move) {
  const Index start = x.offset + x.advance * frame.turn, down = x.row_stride, across = x.col_stride;
  for (Index i = 0; i < cells.rows; ++i) {
    for (Index j = 0; j < cells.cols; ++j) move(cells(i, j), start + i * down + j * across);
  }
}

// Whether each row of the argument has `width` elements in a row that need no conversion.
template <class T>
bool has_runs(const Operand& x, int width) {
  return x.element == kElement<T> && x.col_stride == 1 && x.cols >= width;
}

// Calls move(first cell, byte offset) for each run. The last of a row overlaps the one before if it must.
template <int width, class V, class Move>
TENURE_INLINE void for_each_run(const Matrix<V>& cells, const Operand& x, const Frame& frame, Move move) {
  const Index start = x.offset + x.advance * frame.turn, down = x.row_stride, last = cells.cols - width;
  for (Index i = 0; i < cells.rows; ++i) {
    for (Index next = 0; next < cells.cols; next += width) {
      const Index j = lesser(next, last);
      move(&cells(i, j), (start + i * down + j) * Index(sizeof(Scalar<V>)));
    }
  }
}

template <class T>
__attribute__((noinline)) void load_elements(const Step& step, Frame& frame) {
  const Operand& from = step.operands[1];
  const Systems systems = frame.systems[from.argument];
  with_input_type(from.element, [&]<class Stored>(Stored*) {
    for_each_element(matrix<Vector<T>>(step.operands[0], frame), from, frame, [=](Vector<T>& cell, Index at) {
      T* const lanes = reinterpret_cast<T*>(&cell);
#pragma GCC unroll 4
      for (int k = 0; k < kLanes<T>; ++k)
        lanes[k] = from_element<T>(reinterpret_cast<Stored*>(systems[k])[at]);
    });
  });
}

template <class T>
__attribute__((noinline)) void store_elements(const Step& step, Frame& frame) {
  const Operand& to = step.operands[0];
  const Systems systems = frame.systems[to.argument];
  with_output_type<T>(to.element, [&, active = frame.active]<class Stored>(Stored*) {
    for_each_element(matrix<Vector<T>>(step.operands[1], frame), to, frame,
                     [=](const Vector<T>& cell, Index at) {
                       const T* const lanes = reinterpret_cast<const T*>(&cell);
                       to_element(reinterpret_cast<Stored*>(systems[0])[at], lanes[0]);
                       for (int k = 1; k < active; ++k)
                         to_element(reinterpret_cast<Stored*>(systems[k])[at], lanes[k]);
                     });
  });
}

// A load from an argument that is the same for every system.
template <class T>
__attribute__((noinline)) void broadcast_tile(const Step& step, Frame& frame) {
  const Operand& from = step.operands[1];
  with_input_type(from.element, [&]<class Stored>(Stored*) {
    const auto* system = reinterpret_cast<const Stored*>(frame.systems[from.argument][0]);
    for_each_element(matrix<Vector<T>>(step.operands[0], frame), from, frame,
                     [=](Vector<T>& cell, Index at) { cell = from_element<T>(system[at]) - Vector<T>{}; });
  });
}

template <class T>
void load_tile(const Step& step, Frame& frame) {
  using V = Vector<T>;
  if (frame.active == 1) return broadcast_tile<T>(step, frame);
  const Operand& from = step.operands[1];
  if (!has_runs<T>(from, kQuad<T>)) return load_elements<T>(step, frame);
  const Matrix<V> to = matrix<V>(step.operands[0], frame);
  const Systems systems = frame.systems[from.argument];
  if constexpr (kMovesSquares) {
    if (has_runs<T>(from, kLanes<T>)) {
      return for_each_run<kLanes<T>>(to, from, frame, [=](V* cell, Index offset) {
        const auto get = [=](int lane) {
          V row;
          __builtin_memcpy(&row, systems[lane] + offset, sizeof(V));
          return row;
        };
        transpose_square<T>(get, [&](int, V column) { *cell = column, cell += to.col_stride; });
      });
    }
  }
  for_each_run<kQuad<T>>(to, from, frame, [=](V* cells, Index offset) {
    V x[kQuad<T>];
    for (int k = 0; k < kQuad<T>; ++k) x[k] = load_quads<T>(systems + k, offset);
    transpose_quads(x);
    for (int k = 0; k < kQuad<T>; ++k) cells[k * to.col_stride] = x[k];
  });
}

template <class T>
void store_tile(const Step& step, Frame& frame) {
  using V = Vector<T>;
  const Operand& to = step.operands[0];
  if (frame.active == 1 || !has_runs<T>(to, kQuad<T>)) return store_elements<T>(step, frame);
  const Matrix<V> from = matrix<V>(step.operands[1], frame);
  const Systems systems = frame.systems[to.argument];
  if constexpr (kMovesSquares) {
    if (has_runs<T>(to, kLanes<T>)) {
      return for_each_run<kLanes<T>>(from, to, frame, [=](const V* cells, Index offset) {
        transpose_square<T>(
            [=](int k) { return cells[k * from.col_stride]; },
            [=](int lane, V row) { __builtin_memcpy(systems[lane] + offset, &row, sizeof(V)); });
      });
    }
  }
  for_each_run<kQuad<T>>(from, to, frame, [=](const V* cells, Index offset) {
    V x[kQuad<T>];
    for (int k = 0; k < kQuad<T>; ++k) x[k] = cells[k * from.col_stride];
    transpose_quads(x);
    for (int k = 0; k < kQuad<T>; ++k) store_quads<T>(systems + k, offset, x[k]);
  });
}

// In blocks, so that a transposing copy uses each cache line whole before it is evicted.
template <class To, class From, class Assign>
TENURE_INLINE void assign_all(const Matrix<To>& to, const Matrix<From>& from, Assign assign) {
  const Index width = to.col_stride == from.col_stride ? to.cols : 8;
  for (Index top = 0; top < to.rows; top += 64) {
    for (Index left = 0; left < to.cols; left += width) {
      const Index bottom = lesser(top + 64, to.rows), right = lesser(left + width, to.cols);
      for (Index i = top; i < bottom; ++i) {
        for (Index j = left; j < right; ++j) assign(to(i, j), from(i, j));
      }
    }
  }
}

template <class Stored>
TENURE_INLINE Matrix<Stored> stored(const Operand& x, const Frame& frame) {
  return matrix_at<Stored>(x.argument < 0 ? frame.scratch : frame.systems[x.argument][0], x, frame);
}

template <class T>
void load_system(const Step& step, Frame& frame) {
  with_input_type(step.operands[1].element, [&]<class Stored>(Stored*) {
    assign_all(matrix<T>(step.operands[0], frame), stored<Stored>(step.operands[1], frame),
               [](T& to, Stored from) { to = from_element<T>(from); });
  });
}

template <class T>
void store_system(const Step& step, Frame& frame) {
  with_output_type<T>(step.operands[0].element, [&]<class Stored>(Stored*) {
    assign_all(stored<Stored>(step.operands[0], frame), matrix<T>(step.operands[1], frame),
               [](Stored& to, T from) { to_element(to, from); });
  });
}

// Scattered reads miss the cache one by one. If they will reach most lines of a column that fits in the
// cache, it is faster to fetch all of it in order.
template <class Stored>
void prefetch_column(const Matrix<Stored>& table, Index reads) {
  constexpr Index kLine = 64 / sizeof(Stored), kMost = (1 << 19) / sizeof(Stored);
  if (table.cols != 1 || table.row_stride != 1 || table.rows > lesser(kMost, reads * kLine)) return;
  for (Index i = 0; i < table.rows; i += kLine) __builtin_prefetch(table.data + i);
}

template <class V>
void gather(const Step& step, Frame& frame) {
  const Operand& table = step.operands[1];
  const Matrix<V> out = matrix<V>(step.operands[0], frame), indices = matrix<V>(step.operands[2], frame);
  with_input_type(table.element, [&]<class Stored>(Stored*) {
    for (int lane = 0; lane < kLanesOf<V>; ++lane) {
      const auto rows = matrix_at<Stored>(frame.systems[table.argument][lane], table, frame);
      if constexpr (kLanesOf<V> == 1) prefetch_column(rows, out.rows);
      gather_lane(out, rows, indices, lane);
    }
  });
}

// Fills an output with NaN, in the systems that have stopped.
template <class T>
void invalidate(const Step& step, Frame& frame) {
  const Operand& to = step.operands[0];
  for (LaneSet lanes = frame.stopped; lanes; lanes &= lanes - 1) {
    with_output_type<T>(to.element, [&]<class Stored>(Stored*) {
      const auto out = matrix_at<Stored>(frame.systems[to.argument][__builtin_ctz(lanes)], to, frame);
      for (Index i = 0; i < out.rows; ++i) {
        for (Index j = 0; j < out.cols; ++j) to_element(out(i, j), not_a_number<T>());
      }
    });
  }
}

template <class V>
void copy_cells(Matrix<V> to, Matrix<V> from) {
  map<copy<V>>(to, from);
}

}  // namespace

template <class T>
const Kernel* transfer_kernels() {
  static constexpr Kernel kernels[] = {
      {"load", load_tile<T>, load_system<T>},
      {"broadcast", broadcast_tile<T>, load_system<T>},
      {"store", store_tile<T>, store_system<T>},
      {"copy", adapt<Vector<T>, copy_cells<Vector<T>>>, load_system<T>},
      {"gather", gather<Vector<T>>, gather<T>},
      {"invalidate", invalidate<T>, invalidate<T>},
      {},
  };
  return kernels;
}

template const Kernel* transfer_kernels<float>();
template const Kernel* transfer_kernels<double>();

}  // namespace tenure::TENURE_ISA
