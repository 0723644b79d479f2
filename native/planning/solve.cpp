#include "planning/solve.h"

#include <numeric>
#include <queue>

#include "planning/best_fit.h"
#include "planning/descent.h"
#include "planning/first_fit.h"
#include "planning/greedy.h"

namespace tenure::planning {
namespace {

// A part is a range of items that meet no item outside it, and so can be planned alone.
struct Part {
  int64_t bytes;
  int begin;
  int end;
  auto operator<=>(const Part&) const = default;
};

std::priority_queue<Part> find_parts(const Instance& instance, const Offsets& offsets) {
  std::vector<Part> parts;
  const std::vector<Span> hulls = body_hulls(instance);
  for (int i = 0, reach = 0; i < instance.count(); ++i) {
    const Item& item = instance.items[i];
    if (item.hull.first >= reach) parts.push_back({0, i, i});
    reach = std::max(reach, hulls[i].last);
    parts.back().bytes = std::max(parts.back().bytes, instance.end_in_bytes(item, offsets[i]));
    parts.back().end = i + 1;
  }
  return std::priority_queue<Part>({}, std::move(parts));
}

Instance extract(const Instance& instance, Part part) {
  Instance piece;
  piece.unit = instance.unit;
  piece.items.reserve(part.end - part.begin);
  const int start = instance.items[part.begin].hull.first;
  std::vector<Span> spans;
  for (const Item& item : std::span(instance.items).subspan(part.begin, part.end - part.begin)) {
    spans.clear();
    for (const Span span : instance.spans(item)) spans.push_back({span.first - start, span.last - start});
    piece.add(item, spans);
    piece.sections = std::max(piece.sections, spans.back().last);
  }
  return piece;
}

// An item that takes no room goes as low as its own constraints allow.
std::vector<int64_t> in_bytes(const Columns& columns, const Instance& instance, const Offsets& offsets) {
  std::vector<int64_t> bytes(columns.sizes.size());
  for (size_t k = 0; k < bytes.size(); ++k) bytes[k] = std::max(columns.pins[k], columns.phases[k]);
  for (int i = 0; i < instance.count(); ++i) bytes[instance.items[i].source] = offsets[i] * instance.unit;
  return bytes;
}

// The instance leaves out empty items, but a pin or a phase may put one high, and the arena must reach it.
int64_t highest_end_alone(const Columns& columns) {
  int64_t highest = 0;
  for (size_t k = 0; k < columns.sizes.size(); ++k) {
    highest = std::max(highest, std::max(columns.pins[k], columns.phases[k]) + columns.sizes[k]);
  }
  return highest;
}

class Solver {
 public:
  Solver(const Options& options, const std::function<bool(const Progress&)>& should_stop)
      : options_(options), budget_([&] {
          progress_.work = search_start_ ? budget_.spent() - *search_start_ : 0;
          return should_stop(progress_);
        }) {}

  Solution run(const Columns& columns) {
    instance_ = make_instance(columns, budget_);
    if (options_.strategy != Strategy::kBestFit) choose_direction(instance_, budget_);
    progress_.bound = std::max(instance_.lower_bound(), highest_end_alone(columns));
    offsets_ = options_.strategy == Strategy::kBestFit ? as_they_arrive(columns)
                                                       : greedy(instance_, goal(), budget_);
    progress_.size = instance_.bytes(offsets_);
    if (options_.strategy == Strategy::kAuto) improve();
    return {in_bytes(columns, instance_, offsets_), progress_.bound};
  }

 private:
  int64_t goal() const { return std::max(progress_.bound, options_.capacity.value_or(0)); }

  // Once the capacity is known to be too small, all that is left to do is to say what would be enough.
  int64_t limit() const {
    const bool hopeless = options_.capacity && *options_.capacity < progress_.bound;
    return *search_start_ + (hopeless ? options_.work / 10 : options_.work);
  }

  Offsets as_they_arrive(const Columns& columns) {
    std::vector<int64_t> arrivals(columns.sizes.size());
    for (size_t k = columns.owners.size(); k-- > 0;) arrivals[columns.owners[k]] = columns.lowers[k];
    Order order(instance_.count());
    std::iota(order.begin(), order.end(), 0);
    budget_.sort(order.begin(), order.end(), [&](int a, int b) {
      const int first = instance_.items[a].source, second = instance_.items[b].source;
      return std::pair(arrivals[first], first) < std::pair(arrivals[second], second);
    });
    std::optional<Offsets> offsets = best_fit(instance_, order, budget_, Budget::kToTheEnd);
    return offsets ? std::move(*offsets) : rough_first_fit(instance_, order, budget_);
  }

  // The tallest part sets the arena's size. So it gets all the work, until it falls below the runner-up.
  void improve() {
    search_start_ = budget_.spent();
    std::priority_queue<Part> parts = find_parts(instance_, offsets_);
    while (progress_.size > goal() && budget_.within(limit())) {
      Part part = parts.top();
      parts.pop();
      part.bytes = lower(part, parts.empty() ? 0 : parts.top().bytes);
      parts.push(part);
      progress_.size = parts.top().bytes;
    }
  }

  int64_t lower(Part part, int64_t runner_up) {
    const bool whole = part.end - part.begin == instance_.count();
    const Instance piece = whole ? Instance{} : extract(instance_, part);
    const auto own = std::span(offsets_).subspan(part.begin, part.end - part.begin);
    Descent descent(whole ? instance_ : piece, {own.begin(), own.end()}, budget_, random_);
    while (descent.bytes() >= runner_up && descent.bytes() > goal() && budget_.within(limit())) {
      descent.step(goal(), limit());
      progress_.bound = std::max(progress_.bound, descent.bound());
      progress_.size = std::max(descent.bytes(), runner_up);
    }
    std::ranges::copy(descent.offsets(), own.begin());
    return descent.bytes();
  }

  const Options& options_;
  Progress progress_;
  std::optional<int64_t> search_start_;
  Budget budget_;
  Random random_{0};
  Instance instance_;
  Offsets offsets_;
};

}  // namespace

Solution solve(const Columns& columns, const Options& options,
               const std::function<bool(const Progress&)>& should_stop) {
  return Solver(options, should_stop).run(columns);
}

std::optional<std::vector<int64_t>> decide(const Columns& columns, int64_t bytes, Rules rules) {
  Budget budget([] { return false; });
  Random random(0);
  const Instance instance = make_instance(columns, budget);
  Exact search(instance, budget, random, rules);
  Offsets offsets;
  Outcome outcome = bytes < highest_end_alone(columns) ? Outcome::kImpossible : Outcome::kUndecided;
  while (outcome == Outcome::kUndecided) outcome = search.attempt(offsets, bytes, Budget::kToTheEnd);
  if (outcome == Outcome::kImpossible) return std::nullopt;
  return in_bytes(columns, instance, offsets);
}

}  // namespace tenure::planning
