#include "planning/groups.h"

#include <numeric>
#include <tuple>

namespace tenure::planning {

Bodies::Bodies(const Instance& instance) : owners_(instance.count()) {
  const std::vector<Item>& items = instance.items;
  std::vector<int> order(instance.count());
  std::iota(order.begin(), order.end(), 0);
  const auto grouped = std::ranges::stable_partition(order, [&](int i) { return !items[i].grouped(); });
  std::ranges::sort(grouped, {}, [&](int i) { return std::tuple(items[i].group, items[i].shift, i); });
  members_.reserve(order.size());
  const Item* lowest = nullptr;
  for (const int i : order) {
    if (!lowest || !items[i].grouped() || items[i].group != lowest->group) {
      lowest = &items[i];
      starts_.push_back(static_cast<int>(members_.size()));
    }
    owners_[i] = static_cast<int>(starts_.size()) - 1;
    members_.push_back({i, items[i].shift - lowest->shift});
  }
  starts_.push_back(instance.count());
}

std::vector<Span> body_hulls(const Instance& instance) {
  std::vector<Span> hulls;
  hulls.reserve(instance.items.size());
  for (const Item& item : instance.items) hulls.push_back(item.hull);
  if (!instance.has_groups) return hulls;
  const Bodies bodies(instance);
  for (int body = 0; body < bodies.count(); ++body) {
    Span hull = hulls[bodies.members(body).front().item];
    for (const auto [i, shift] : bodies.members(body)) hull = hull.with(hulls[i]);
    for (const auto [i, shift] : bodies.members(body)) hulls[i] = hull;
  }
  return hulls;
}

}  // namespace tenure::planning
