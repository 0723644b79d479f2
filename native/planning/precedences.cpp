#include "planning/precedences.h"

#include <numeric>

namespace tenure::planning {
namespace {

// The offset of `second` less that of `first` must not lie strictly between `low` and `high`.
struct Clash {
  int first;
  int second;
  int64_t low;
  int64_t high;
  auto operator<=>(const Clash&) const = default;
};

bool meet(const Instance& instance, const Item& a, const Item& b) {
  std::span<const Span> left = instance.spans(a), right = instance.spans(b);
  while (!left.empty() && !right.empty() && !left.front().meets(right.front())) {
    auto& earlier = left.front().last < right.front().last ? left : right;
    earlier = earlier.subspan(1);
  }
  return !left.empty() && !right.empty();
}

std::vector<Clash> find_clashes(const Instance& instance, const Bodies& bodies, Budget& budget) {
  const std::vector<Item>& items = instance.items;
  const auto shift = [&](int i) {
    return items[i].shift - items[bodies.members(bodies.of(i)).front().item].shift;
  };
  std::vector<Clash> clashes;
  for (int i = 0; i < instance.count(); ++i) {
    for (int j = i + 1; j < instance.count() && items[j].hull.first < items[i].hull.last; ++j) {
      budget.spend(4 + items[i].span_count + items[j].span_count);
      if (bodies.of(i) == bodies.of(j) || (items[i].pinned() && items[j].pinned())) continue;
      if (!meet(instance, items[i], items[j])) continue;
      const auto [a, b] = bodies.of(i) < bodies.of(j) ? std::pair(i, j) : std::pair(j, i);
      const int64_t level = shift(a) - shift(b);
      clashes.push_back({bodies.of(a), bodies.of(b), level - items[b].size, level + items[a].size});
    }
  }
  budget.sort(clashes.begin(), clashes.end());
  return clashes;
}

}  // namespace

Precedences::Precedences(const Instance& instance, const Bodies& bodies, Budget& budget)
    : instance_(instance),
      bodies_(bodies),
      budget_(budget),
      leaving_(bodies.count()),
      lowest_(bodies.count()),
      highest_(bodies.count()),
      failures_(bodies.count()) {
  find_arcs();
  chosen_.resize(arcs_.size());
  for (const Item& item : instance.items) {
    const int64_t factor = item.alignment / std::gcd(item.alignment, period_);
    period_ = period_ <= kNever / factor ? period_ * factor : kNever;
  }
}

// Overlapping ranges of forbidden distances are merged, so most pairs of bodies need only one disjunction,
// however many members they have.
void Precedences::find_arcs() {
  const std::vector<Clash> clashes = find_clashes(instance_, bodies_, budget_);
  for (auto next = clashes.begin(); next != clashes.end();) {
    auto [first, second, low, high] = *next;
    for (; next != clashes.end() && next->first == first && next->second == second && next->low < high;
         ++next)
      high = std::max(high, next->high);
    for (const Arc arc : {Arc{first, second, high}, Arc{second, first, -low}}) {
      leaving_[arc.from].push_back(static_cast<int>(arcs_.size()));
      arcs_.push_back(arc);
    }
  }
}

bool Precedences::restart(int64_t bytes, int64_t limit) {
  undo(0);
  budget_.spend(4 * instance_.count() + std::ssize(arcs_));
  for (int body = 0; body < bodies_.count(); ++body) {
    failures_[body] = failures_[body] * 7 / 8;
    int64_t highest = kNever;
    for (const auto [i, shift] : bodies_.members(body)) {
      const Item& item = instance_.items[i];
      highest = std::min(highest, instance_.ceiling(item, bytes) - item.size - shift);
    }
    lowest_[body] = anchor(body).rest_on(0);
    if (lowest_[body] > highest) return false;
    highest_[body] = anchor(body).hang_from(highest);
  }
  forced_.clear();
  for (int arc = 0; arc < std::ssize(arcs_); ++arc) {
    if (slack(arc) < 0) forced_.push_back(arc ^ 1);
  }
  return propagate(limit);
}

bool Precedences::choose(int arc, int64_t limit) {
  forced_.assign(1, arc);
  return propagate(limit);
}

void Precedences::undo(size_t mark) {
  budget_.spend(static_cast<int64_t>(trail_.size() - mark));
  for (; trail_.size() > mark; trail_.pop_back()) *trail_.back().first = trail_.back().second;
}

bool Precedences::propagate(int64_t limit) {
  for (size_t k = 0; k < forced_.size(); ++k) {
    const int arc = forced_[k];
    if (chosen_[arc]) continue;
    set(chosen_[arc], true);
    if (chosen_[arc ^ 1] || !push_up(arc, limit)) {
      ++failures_[arcs_[arc].from];
      ++failures_[arcs_[arc].to];
      return false;
    }
    pull_down(arc);
  }
  return true;
}

// Propagates lower bounds from the new arc, as Bellman-Ford does. A positive cycle would raise them without
// end, and any new one passes through the arc's origin. The constraints do not change if all offsets rise by
// `period_`. So if the origin has risen by that much, it will go on rising, and the choice fails.
bool Precedences::push_up(int arc, int64_t limit) {
  const int origin = arcs_[arc].from;
  const int64_t start = lowest_[origin];
  queue_.assign(1, arc);
  for (size_t k = 0; k < queue_.size(); ++k) {
    if (holds(queue_[k])) continue;
    if (slack(queue_[k]) < 0 || lowest_[origin] - start >= period_ || !budget_.within(limit)) return false;
    const auto [from, to, length] = arcs_[queue_[k]];
    set(lowest_[to], anchor(to).rest_on(lowest_[from] + length));
    for (const int next : leaving_[to]) {
      if (chosen_[next]) queue_.push_back(next);
      if (is_open(next) && slack(next) < 0) forced_.push_back(next ^ 1);
    }
    budget_.spend(8 + 2 * std::ssize(leaving_[to]));
  }
  return true;
}

// Propagates upper bounds backwards. This cannot fail, since the lower bounds already satisfy every chosen
// arc.
void Precedences::pull_down(int arc) {
  queue_.assign(1, arc);
  for (size_t k = 0; k < queue_.size(); ++k) {
    const auto [from, to, length] = arcs_[queue_[k]];
    if (highest_[from] <= highest_[to] - length) continue;
    set(highest_[from], anchor(from).hang_from(highest_[to] - length));
    for (const int away : leaving_[from]) {
      if (chosen_[away ^ 1]) queue_.push_back(away ^ 1);
      if (is_open(away) && slack(away ^ 1) < 0) forced_.push_back(away);
    }
    budget_.spend(8 + 2 * std::ssize(leaving_[from]));
  }
}

}  // namespace tenure::planning
