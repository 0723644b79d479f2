#include "planning/orders.h"

#include <algorithm>
#include <bit>
#include <tuple>

namespace tenure::planning {
namespace {

// Answers range-maximum queries over sections, with a segment tree.
class Maxima {
 public:
  explicit Maxima(const std::vector<int64_t>& values) : leaves_(values.size()), tree_(leaves_) {
    tree_.insert(tree_.end(), values.begin(), values.end());
    for (size_t node = leaves_; node-- > 1;) tree_[node] = std::max(tree_[2 * node], tree_[2 * node + 1]);
  }

  int64_t over(Span span) const {
    int64_t greatest = 0;
    for (size_t left = span.first + leaves_, right = span.last + leaves_; left < right;
         left /= 2, right /= 2) {
      if (left % 2) greatest = std::max(greatest, tree_[left++]);
      if (right % 2) greatest = std::max(greatest, tree_[--right]);
    }
    return greatest;
  }

 private:
  size_t leaves_;
  std::vector<int64_t> tree_;
};

using Score = std::tuple<int64_t, int64_t, int64_t>;

template <class Scorer>
Order descending(int count, Budget& budget, Scorer score) {
  std::vector<std::pair<Score, int>> scored(count);
  for (int i = 0; i < count; ++i) scored[i] = {score(i), -i};
  budget.sort(scored.begin(), scored.end(), std::greater{});
  Order order(count);
  for (int i = 0; i < count; ++i) order[i] = -scored[i].second;
  return order;
}

}  // namespace

Order order_by(const Instance& instance, Key key, const std::vector<int64_t>& loads, Budget& budget) {
  const Maxima fullest(loads);
  int64_t largest = 0;
  for (const Item& item : instance.items) largest = std::max(largest, item.size);
  const int excess_bits = std::max<int>(std::bit_width(static_cast<uint64_t>(largest)), 32) - 32;
  return descending(instance.count(), budget, [&](int i) -> Score {
    const Item& item = instance.items[i];
    const int64_t length = item.hull.length(), area = (item.size >> excess_bits) * length;
    switch (key) {
      case Key::kSize:
        return {item.size, length, 0};
      case Key::kLength:
        return {length, item.size, 0};
      case Key::kArea:
        return {area, length, item.size};
      case Key::kLoad:
        return {fullest.over(item.hull), length, item.size};
      case Key::kLoadArea:
        return {fullest.over(item.hull), area, length};
      case Key::kLoadSize:
        return {fullest.over(item.hull), item.size, length};
      case Key::kStart:
        return {-item.hull.first, length, item.size};
    }
    return {};
  });
}

Order downwards(const Instance& instance, const Offsets& offsets, Budget& budget) {
  return descending(instance.count(), budget, [&](int i) -> Score {
    return {offsets[i] + instance.items[i].size, instance.items[i].hull.length(), 0};
  });
}

Order upwards(const Instance& instance, const Offsets& offsets, Budget& budget) {
  return descending(instance.count(), budget, [&](int i) -> Score { return {-offsets[i], 0, 0}; });
}

Order shaken(const Order& order, int reach, Random& random, Budget& budget) {
  Order places = descending(static_cast<int>(order.size()), budget,
                            [&](int place) -> Score { return {-place - random.below(reach + 1), 0, 0}; });
  for (int& place : places) place = order[place];
  return places;
}

}  // namespace tenure::planning
