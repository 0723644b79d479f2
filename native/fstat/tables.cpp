// Checks atoms, and makes from them the tables from which any device computes a map.
#include "fstat/kernels/decay.h"
#include "fstat/kernels/rectangle.h"
#include "fstat/routines.h"

namespace tenure::TENURE_ISA {
namespace {

constexpr int kVectorsPerBin = kBinSize / kColumnsAtOnce;

// The lowest and the highest edge of any window.
struct Reach {
  Index first, last;

  explicit Reach(const Grid& grid) {
    const Edges edges(grid);
    const double start = edges.start(grid.rows - 1), tau = edges.duration<double>(grid.columns - 1);
    first = edges.rect_first(edges.start(0));
    last = grid.exponential ? edges.exp_end(start, tau) : edges.rect_end(start + tau);
  }
};

bool sound(const Atom& atom) {
  bool finite = true;
  for (const float number : atom.numbers) finite &= absolute(number) < infinity<float>();
  return finite && atom.numbers[0] >= 0 && atom.numbers[1] >= 0;
}

// A branch-free filter, which returns true only if no atom has a fault. It also rejects an a2 or b2 of
// negative zero, which is valid, so false is not a verdict.
bool plainly_sound(Detector detector) {
  using Words = Vector<unsigned, 16>;
  constexpr unsigned kSize = 0x7fffffff, kToSign = 0x00800000;
  // Adding 1 to a float's exponent field carries into the sign bit only for an infinity or a NaN.
  Words signs{}, carries_low{}, carries_high{};
  bool ordered = true;
  for (std::size_t i = 0; i < detector.count; ++i) {
    const Atom& atom = detector.atoms[i];
    const auto low = load<Words>(&atom), high = load<Words>(atom.numbers + 3);
    signs |= low;
    carries_low |= (low & kSize) + kToSign;
    carries_high |= (high & kSize) + kToSign;
    ordered &= i == 0 || atom.time > detector.atoms[i - 1].time;
  }
  const Words faults =
      (signs & Words{0, ~0u, ~0u, 0}) | (carries_low & Words{0, ~0u, ~0u, ~0u}) | carries_high;
  return ordered && (faults[0] | faults[1] | faults[2] | faults[3]) <= kSize;
}

std::size_t first_fault(Detector detector) {
  if (plainly_sound(detector)) return detector.count;
  const Atom* atoms = detector.atoms;
  std::size_t i = 0;
  while (i < detector.count && sound(atoms[i]) && (i == 0 || atoms[i].time > atoms[i - 1].time)) ++i;
  return i;
}

// The index of the first atom at or after a time.
std::size_t search(Detector detector, long long time) {
  std::size_t low = 0, high = detector.count;
  while (low < high) {
    const std::size_t middle = (low + high) / 2;
    if (detector.atoms[middle].time < time) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low;
}

// A bin is handled as two vectors of four doubles.
using Quad = Vector<double, 32>;

// Calls visit(bin, low, high) with the numbers of each atom in the bins from `first` up to `end`.
template <class Visit>
void for_each_atom(Detector detector, long long origin, Index t_atom, Index first, Index end, Visit visit) {
  // The bin is advanced in steps and not computed from the time, so even unsorted times keep it in range.
  Index bin = first, next_time = origin + (bin + 1) * t_atom;
  for (std::size_t i = search(detector, next_time - t_atom); i < detector.count; ++i) {
    const Atom& atom = detector.atoms[i];
    for (; atom.time >= next_time && bin < end; next_time += t_atom) ++bin;
    if (bin == end) return;
    const auto low = load<Vector<float, 16>>(atom.numbers), tail = load<Vector<float, 16>>(atom.numbers + 3);
    const auto high = __builtin_shufflevector(tail, Vector<float, 16>{}, 1, 2, 3, 4);
    visit(bin, Quad{low[0], low[1], low[2], low[3]}, Quad{high[0], high[1], high[2], high[3]});
  }
}

void fill_bins(const Grid& grid, const Detector* detectors, std::size_t count, long long origin,
               double* bins) {
  const Reach reach(grid);
  __builtin_memset(bins + kBinSize * reach.first, 0,
                   (reach.last - reach.first + 1) * sizeof(double[kBinSize]));
  for (std::size_t i = 0; i < count; ++i) {
    for_each_atom(detectors[i], origin, grid.t_atom, reach.first, reach.last,
                  [=](Index at, Quad low, Quad high) {
                    double* bin = bins + kBinSize * at;
                    store(bin, load<Quad>(bin) + low);
                    store(bin + 4, load<Quad>(bin + 4) + high);
                  });
  }
  if (!grid.exponential) return;
  for (Index bin = reach.first; bin < reach.last; ++bin) {
    bins[kBinSize * bin + kSums] = loudness(bins + kBinSize * bin);
  }
}

// A rounding error is harmless below this share of its bin's a2 + b2, or for fa and fb, of the square root of
// that. Such errors change no F by as much as 1e-6.
constexpr double kHarmless = 5e-11;

void fill_totals(const Grid& grid, const double* bins, double* totals) {
  const Reach reach(grid);
  const TotalsLayout layout(grid);
  Doubles total[kVectorsPerBin] = {}, error[kVectorsPerBin] = {}, excess{};
  // Whole groups are filled, since a vector loads them whole.
  for (Index edge = reach.first & -kEdgesInGroup; edge <= (reach.last | (kEdgesInGroup - 1)); ++edge) {
    double* parts = totals + layout.offset(edge);
    if (layout.interleaved) {
      TENURE_EACH_SUM
      for (int k = 0; k < kSums; ++k) {
        parts[k * kEdgesInGroup] = total[k / kColumnsAtOnce][k % kColumnsAtOnce];
        parts[(kSums + k) * kEdgesInGroup] = error[k / kColumnsAtOnce][k % kColumnsAtOnce];
      }
    } else {
      __builtin_memcpy(parts, total, sizeof(double[kSums]));
      __builtin_memcpy(parts + kSums, error, sizeof(double[kSums]));
    }
    if (edge < reach.first || edge >= reach.last) continue;
    const double* bin = bins + kBinSize * edge;
    const Doubles trace = splat<Doubles>(bin[0] + bin[1]);
    TENURE_EACH_SUM
    for (int v = 0; v < kVectorsPerBin; ++v) {
      // Knuth's two-sum finds the exact error of an addition.
      const Doubles x = load<Doubles>(bin + kColumnsAtOnce * v), sum = total[v] + x, added = sum - total[v];
      const Doubles rounding = (total[v] - (sum - added)) + (x - added);
      total[v] = sum;
      error[v] += rounding;
      const Doubles scale = count_from(kColumnsAtOnce * v) < 3 ? trace * trace : trace;
      excess = at_least(excess, rounding * rounding - kHarmless * kHarmless * scale);
    }
  }
  totals[0] = any(excess > 0);
}

double one_cell(const Detector* detectors, std::size_t count, long long t_atom, bool exponential,
                long long t0, long long tau) {
  Index origin = 1LL << 32, latest = 0;
  for (std::size_t i = 0; i < count; ++i) {
    if (!detectors[i].count || !plainly_sound(detectors[i])) return not_a_number<double>();
    origin = at_most<Index>(origin, detectors[i].atoms[0].time);
    latest = at_least<Index>(latest, detectors[i].atoms[detectors[i].count - 1].time);
  }
  if (!count || t_atom < 1) return not_a_number<double>();

  const Grid grid{exponential, (latest - origin) / t_atom + 1, t_atom, t0 - origin, 1, 1, tau, 1, 1};
  const Reach reach(grid);
  const Index first = exponential ? static_cast<Index>(Edges(grid).exp_first(grid.t0)) : reach.first;
  const double ratio = exponential ? decay_ratio<double>(grid, tau) : 1;
  Quad low_sums{}, high_sums{};
  for (std::size_t i = 0; i < count; ++i) {
    Index weighted = first;
    double weight = 1;
    for_each_atom(detectors[i], origin, t_atom, first, reach.last, [&](Index bin, Quad low, Quad high) {
      for (; exponential && weighted < bin; ++weighted) weight *= ratio;
      low_sums += low * Quad{weight, weight, weight, 1} * weight;
      high_sums += high * weight;
    });
  }
  const double sums[] = {low_sums[0],  low_sums[1],  low_sums[2], low_sums[3],
                         high_sums[0], high_sums[1], high_sums[2]};
  return static_cast<float>(statistic(sums));
}

}  // namespace

const TableRoutines table_routines = {first_fault, fill_bins, fill_totals, one_cell};

}  // namespace tenure::TENURE_ISA
