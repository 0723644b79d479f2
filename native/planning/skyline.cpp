#include "planning/skyline.h"

#include <algorithm>
#include <climits>

namespace tenure::planning {
namespace {

// The items still to place, as points (first, last) in an implicit k-d tree. The node for a slice of the
// array is its middle element. It holds the slice's bounding box, and the best rank that is left in the
// slice.
class Waiting {
 public:
  static constexpr int kNone = INT_MAX;

  Waiting(const Instance& instance, const Order& order, Budget& budget)
      : slots_(order.size()), budget_(budget) {
    std::vector<int> ranks(order.size());
    for (int rank = 0; rank < instance.count(); ++rank) ranks[order[rank]] = rank;
    nodes_.reserve(order.size());
    for (int i = 0; i < instance.count(); ++i)
      nodes_.push_back({instance.items[i].hull, {}, {}, ranks[i], 0});
    build(0, instance.count());
  }

  // Removes the most urgent item that lies within the span, and returns its rank.
  int take_within(Span span) {
    int rank = kNone;
    steps_ = 0;
    find(0, static_cast<int>(nodes_.size()), span, rank);
    if (rank != kNone) remove(0, static_cast<int>(nodes_.size()), slots_[rank]);
    budget_.spend(4 * steps_);
    return rank;
  }

 private:
  struct Node {
    Span own;
    Span outer;  // the earliest first and the latest last
    Span inner;  // the latest first and the earliest last
    int rank;
    int best;
  };

  static int middle(int begin, int end) { return begin + (end - begin) / 2; }
  int best(int begin, int end) const { return begin < end ? nodes_[middle(begin, end)].best : kNone; }

  void build(int begin, int end) {
    if (begin == end) return;
    Span outer = nodes_[begin].own, inner = outer;
    for (int k = begin; k < end; ++k) {
      outer = outer.with(nodes_[k].own);
      inner = {std::max(inner.first, nodes_[k].own.first), std::min(inner.last, nodes_[k].own.last)};
    }
    const int mid = middle(begin, end);
    const bool by_first = inner.first - outer.first >= outer.last - inner.last;
    // Ties go by rank, so that the tree, and with it the count of work, is the same with every library.
    std::ranges::nth_element(&nodes_[begin], &nodes_[mid], nodes_.data() + end, {}, [&](const Node& node) {
      return int64_t{by_first ? node.own.first : node.own.last} << 32 | node.rank;
    });
    budget_.spend(3 * (end - begin));
    build(begin, mid);
    build(mid + 1, end);
    Node& node = nodes_[mid];
    node.outer = outer;
    node.inner = inner;
    node.best = std::min({node.rank, best(begin, mid), best(mid + 1, end)});
    slots_[node.rank] = mid;
  }

  void find(int begin, int end, Span span, int& rank) {
    if (best(begin, end) >= rank) return;
    ++steps_;
    const int mid = middle(begin, end);
    const Node& node = nodes_[mid];
    if (!span.holds(node.inner)) return;
    if (span.holds(node.outer)) {
      rank = node.best;
      return;
    }
    if (span.holds(node.own)) rank = std::min(rank, node.rank);
    const bool left_first = best(begin, mid) < best(mid + 1, end);
    if (left_first) find(begin, mid, span, rank);
    find(mid + 1, end, span, rank);
    if (!left_first) find(begin, mid, span, rank);
  }

  void remove(int begin, int end, int slot) {
    ++steps_;
    const int mid = middle(begin, end);
    if (slot < mid) remove(begin, mid, slot);
    if (slot > mid) remove(mid + 1, end, slot);
    if (slot == mid) nodes_[mid].rank = kNone;
    nodes_[mid].best = std::min({nodes_[mid].rank, best(begin, mid), best(mid + 1, end)});
  }

  std::vector<Node> nodes_;
  std::vector<int> slots_;  // by rank
  Budget& budget_;
  int64_t steps_ = 0;
};

struct Ledge {
  Span span;
  int64_t height;
};

}  // namespace

// A valley is a ledge that is lower than both its neighbours. It takes the most urgent item whose hull lies
// within it, or else rises to the lower neighbour. That choice depends only on the valley's span, so valleys
// may be filled in any order. Taking the leftmost keeps the work in the cache: the skyline is then two
// stacks, and the ledges on the left one descend.
std::optional<Offsets> fill_valleys(const Instance& instance, const Order& order, Budget& budget,
                                    int64_t limit) {
  if (!budget.within(limit)) return std::nullopt;
  Waiting waiting(instance, order, budget);
  Offsets offsets(instance.count());
  const Ledge wall{{}, kNever};
  std::vector<Ledge> left{wall}, right{wall, {{0, instance.sections}, 0}};
  for (int placed = 0; placed < instance.count();) {
    if (!budget.within(limit)) return std::nullopt;
    if (right.back().height <= left.back().height) {
      if (right.back().height < left.back().height) left.push_back(right.back());
      left.back().span.last = right.back().span.last;
      right.pop_back();
      continue;
    }
    const auto [span, height] = left.back();
    left.pop_back();
    const int rank = waiting.take_within(span);
    if (rank == Waiting::kNone) {
      right.push_back({span, std::min(left.back().height, right.back().height)});
      continue;
    }
    const Item& item = instance.items[order[rank]];
    const int64_t offset = offsets[order[rank]] = align_up(height, item.alignment, item.phase);
    if (item.hull.last < span.last) right.push_back({{item.hull.last, span.last}, height});
    right.push_back({item.hull, offset + item.size});
    if (span.first < item.hull.first) right.push_back({{span.first, item.hull.first}, height});
    ++placed;
  }
  return offsets;
}

}  // namespace tenure::planning
