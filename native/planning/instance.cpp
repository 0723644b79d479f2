#include "planning/instance.h"

#include <numeric>
#include <tuple>

namespace tenure::planning {
namespace {

auto shape(const Item& item) {
  return std::tie(item.hull, item.size, item.spare, item.alignment, item.phase, item.pin);
}

void sort_items(Instance& instance, Budget& budget) {
  budget.sort(instance.items.begin(), instance.items.end(), [&](const Item& a, const Item& b) {
    if (const auto order = shape(a) <=> shape(b); order != 0) return order < 0;
    if (std::ranges::equal(instance.spans(a), instance.spans(b))) return a.source < b.source;
    return std::ranges::lexicographical_compare(instance.spans(a), instance.spans(b));
  });
}

template <class Change>
void change_spans(Instance& instance, Change change) {
  for (Item& item : instance.items) item.hull = change(item.hull);
  for (Span& piece : instance.pieces) piece = change(piece);
}

// All pins, alignments and phases are multiples of their greatest common divisor, the granule. So is every
// valid offset, and therefore rounding the sizes up to the granule loses no plan. In a plan that is pushed
// down as far as it goes, offsets are sums of sizes, so the unit can be the sizes' common divisor, as long as
// it divides each alignment or is divided by it.
void choose_unit(Instance& instance) {
  int64_t granule = 0, unit = 0;
  for (const Item& item : instance.items) {
    granule = std::gcd(granule, item.pinned() ? item.pin : std::gcd(item.alignment, item.phase));
  }
  for (Item& item : instance.items) {
    item.spare = align_up(item.size, std::max<int64_t>(granule, 1), 0) - item.size;
    item.size += item.spare;
    if (unit != 1) unit = std::gcd(std::gcd(unit, item.size), item.pinned() ? item.pin : item.phase);
    if (item.shift) unit = std::gcd(unit, item.shift);
  }
  for (int64_t tried = 0; tried != unit;) {
    tried = unit;
    for (const Item& item : instance.items) {
      if (!item.pinned() && unit % item.alignment) unit = std::gcd(unit, item.alignment);
    }
  }
  instance.unit = std::max<int64_t>(unit, 1);
  for (Item& item : instance.items) {
    item.size /= unit;
    if (item.shift) item.shift /= unit;
    item.alignment = item.pinned() ? 1 : std::max<int64_t>(item.alignment / unit, 1);
    item.phase = item.pinned() ? 0 : item.phase / unit;
    if (item.pinned()) item.pin /= unit;
  }
}

// Returns each span with its times replaced by their ranks among all the distinct times.
std::vector<Span> ranked_spans(const Columns& columns, Budget& budget) {
  std::vector<Span> spans(columns.owners.size());
  std::vector<std::pair<int64_t, int*>> times;
  times.reserve(2 * spans.size());
  for (size_t k = 0; k < spans.size(); ++k) {
    times.emplace_back(columns.lowers[k], &spans[k].first);
    times.emplace_back(columns.uppers[k], &spans[k].last);
  }
  budget.sort(times.begin(), times.end());
  int rank = 0;
  for (size_t k = 0; k < times.size(); ++k) {
    rank += k > 0 && times[k].first != times[k - 1].first;
    *times[k].second = rank;
  }
  return spans;
}

}  // namespace

int64_t Instance::bytes(const Offsets& offsets) const {
  int64_t highest = 0;
  for (int i = 0; i < count(); ++i) highest = std::max(highest, end_in_bytes(items[i], offsets[i]));
  return highest;
}

std::vector<int64_t> Instance::loads() const {
  std::vector<int64_t> loads(sections + 1);
  for (const Item& item : items) {
    for (const Span span : spans(item)) {
      loads[span.first] += item.size;
      loads[span.last] -= item.size;
    }
  }
  std::partial_sum(loads.begin(), loads.end(), loads.begin());
  loads.pop_back();
  return loads;
}

int64_t Instance::lower_bound() const {
  if (items.empty()) return 0;
  const std::vector<int64_t> load = loads();
  const int peak = static_cast<int>(std::ranges::max_element(load) - load.begin());
  int64_t spare = 0;
  for (const Item& item : items) {
    for (const Span span : spans(item)) {
      if (span.meets({peak, peak + 1})) spare = std::max(spare, item.spare);
    }
  }
  return load[peak] * unit - spare;
}

void Instance::add(Item item, std::span<const Span> live) {
  item.hull = {live.front().first, live.back().last};
  item.first_span = static_cast<int>(pieces.size());
  item.span_count = static_cast<int>(live.size());
  if (live.size() > 1) pieces.insert(pieces.end(), live.begin(), live.end());
  has_groups |= item.grouped();
  items.push_back(item);
}

void Instance::settle(Budget& budget) {
  constexpr int kStart = 1, kEnd = 2;
  int ticks = 0;
  for (const Item& item : items) ticks = std::max(ticks, item.hull.last + 1);
  // A maximal clique is complete when an end follows a start. `at` first holds the events at each tick, and
  // then the number of sections that are complete by that tick.
  std::vector<int> at(ticks);
  for (const Item& item : items) {
    for (const Span span : spans(item)) {
      at[span.first] |= kStart;
      at[span.last] |= kEnd;
    }
  }
  sections = 0;
  bool growing = false;
  for (int& tick : at) {
    sections += growing && (tick & kEnd);
    if (tick) growing = tick & kStart;
    tick = sections;
  }
  change_spans(*this, [&](Span span) { return Span{at[span.first], at[span.last]}; });
  sort_items(*this, budget);
}

Instance make_instance(const Columns& columns, Budget& budget) {
  const std::vector<Span> spans = ranked_spans(columns, budget);
  Instance instance;
  instance.items.reserve(columns.sizes.size());
  const int first_grouped = static_cast<int>(columns.sizes.size() - columns.groups.size());
  for (size_t begin = 0, end = 0; begin < spans.size(); begin = end) {
    const int owner = static_cast<int>(columns.owners[begin]);
    while (end < spans.size() && columns.owners[end] == owner) ++end;
    if (columns.sizes[owner] == 0) continue;
    Item item{};
    item.size = columns.sizes[owner];
    item.alignment = columns.alignments[owner];
    item.phase = columns.phases[owner];
    item.pin = columns.pins[owner];
    item.source = owner;
    if (owner >= first_grouped) {
      item.group = static_cast<int>(columns.groups[owner - first_grouped]);
      item.shift = columns.shifts[owner - first_grouped];
    }
    instance.add(item, std::span(spans).subspan(begin, end - begin));
  }
  choose_unit(instance);
  instance.settle(budget);
  return instance;
}

void choose_direction(Instance& instance, Budget& budget) {
  Instance mirror = instance;
  change_spans(mirror,
               [&](Span span) { return Span{mirror.sections - span.last, mirror.sections - span.first}; });
  for (const Item& item : mirror.items) {
    if (item.span_count == 1) continue;
    std::ranges::reverse(std::span(mirror.pieces).subspan(item.first_span, item.span_count));
  }
  sort_items(mirror, budget);
  const auto before = [](const Item& a, const Item& b) { return shape(a) < shape(b); };
  if (std::ranges::lexicographical_compare(mirror.items, instance.items, before))
    instance = std::move(mirror);
}

}  // namespace tenure::planning
