#include "planning/search.h"

namespace tenure::planning {
namespace {

constexpr int64_t kFailuresPerAttempt = 200;

}  // namespace

Search::Search(const Instance& instance, Budget& budget, Random& random, Rules rules)
    : instance_(instance),
      rules_(rules),
      budget_(budget),
      random_(random),
      packing_(instance, rules),
      loads_(instance.loads()),
      ranks_(instance.count()),
      candidates_(instance.sections + 1) {}

Outcome Search::attempt(int64_t bytes, int64_t limit) {
  draw_style();
  failures_left_ = (kFailuresPerAttempt + instance_.count() / 4) * luby(++attempts_);
  height_ = bytes / instance_.unit;
  frames_.clear();
  bool possible = packing_.restart(bytes);
  while (true) {
    budget_.spend(packing_.take_steps() + 40);
    if (!possible && !backtrack()) return Outcome::kImpossible;
    if (possible && packing_.complete()) return Outcome::kFound;
    if (failures_left_ < 0 || !budget_.within(limit)) return Outcome::kUndecided;
    possible =
        possible ? make(choose_move()) : packing_.defer(frames_.back().move.item, frames_.back().move.valley);
  }
}

void Search::draw_style() {
  focus_ = static_cast<Focus>(random_.below(4));
  hug_walls_ = random_.below(2);
  const int64_t key = random_.below(std::ssize(orders_));
  if (orders_[key].empty()) orders_[key] = order_by(instance_, static_cast<Key>(key), loads_, budget_);
  constexpr int kShakePercent[] = {0, 3, 10, 40, 100};
  const int reach = instance_.count() * kShakePercent[random_.below(std::ssize(kShakePercent))] / 100;
  const Order order = shaken(orders_[key], reach, random_, budget_);
  for (int rank = 0; rank < instance_.count(); ++rank) ranks_[order[rank]] = rank;
}

Search::Move Search::choose_move() {
  Valley chosen{};
  int section = -1;
  // The chosen section has the least ratio of cost to trouble. Ratios are compared by cross-multiplying.
  int64_t least_cost = 0, its_trouble = 1;
  packing_.for_each_valley([&](const Valley& valley) {
    if (!count_candidates(valley)) {
      chosen = valley;
      section = -1;
      return false;
    }
    if (focus_ == Focus::kLowest && section >= 0 && valley.height > chosen.height) return true;
    if (focus_ == Focus::kLowest && valley.height < chosen.height) section = -1;
    const int64_t altitude = focus_ == Focus::kLowAndTroubled ? 8 + valley.height / (height_ / 256 + 1) : 1;
    for (int s = valley.span.first; s < valley.span.last; ++s) {
      if (candidates_[s] == 0) continue;
      // With slack, leaving the section's floor empty is one more choice.
      const int64_t cost = altitude * (candidates_[s] + (packing_.slack(s) > 0));
      const int64_t trouble = focus_ >= Focus::kTroubled ? 1 + 16 * packing_.failures(s) : 1;
      if (section >= 0 && cost * its_trouble >= least_cost * trouble) continue;
      chosen = valley;
      section = s;
      least_cost = cost;
      its_trouble = trouble;
    }
    return true;
  });
  return {chosen, section < 0 ? kSeal : choose_item(chosen, section)};
}

bool Search::count_candidates(const Valley& valley) {
  std::fill_n(&candidates_[valley.span.first], valley.span.length() + 1, 0);
  bool any = false;
  packing_.for_each_starting_in(valley.span, [&](int i) {
    if (!packing_.is_candidate(i, valley)) return;
    any = true;
    for (const Span span : instance_.spans(instance_.items[i])) {
      ++candidates_[span.first];
      --candidates_[span.last];
    }
  });
  for (int s = valley.span.first + 1; s < valley.span.last; ++s) candidates_[s] += candidates_[s - 1];
  budget_.spend(4 + valley.span.length());
  return any;
}

// The value ordering prefers an item that leaves few steps in the skyline: one that touches a wall, and
// better still one whose top is level with it. An item that leaves a hole beneath itself comes last.
int Search::choose_item(const Valley& valley, int section) {
  int chosen = kSeal;
  std::pair<int, int> best;
  packing_.for_each_live_in(section, [&](int i) {
    if (!packing_.is_candidate(i, valley)) return;
    const Item& item = instance_.items[i];
    const int64_t offset = item.rest_on(valley.height), top = offset + item.size;
    const bool left = item.hull.first == valley.span.first, right = item.hull.last == valley.span.last;
    int merit = hug_walls_ ? left + right : left && right;
    merit += (left && top == packing_.wall_before(valley.span)) +
             (right && top == packing_.wall_after(valley.span));
    if (offset > valley.height) merit -= item.pinned() ? 16 : 8;
    if (chosen != kSeal && std::pair(merit, -ranks_[i]) < best) return;
    chosen = i;
    best = {merit, -ranks_[i]};
  });
  return chosen;
}

bool Search::make(Move move) {
  const Span span = move.valley.span;
  const Span with_walls{span.first - (packing_.wall_before(span) != kNever),
                        span.last + (packing_.wall_after(span) != kNever)};
  const bool seals = move.item == kSeal;
  frames_.push_back(
      {move, packing_.mark(), seals ? span : instance_.items[move.item].hull, with_walls, seals});
  return seals ? packing_.seal(move.valley) : packing_.place(move.item, move.valley);
}

// Backjumps to the latest move that changed a section of the conflict set and has a branch left. Any other
// choice at a later move would meet the same failure. Returns false if there is no such move.
bool Search::backtrack() {
  for (Span conflict = packing_.conflict(); !frames_.empty(); frames_.pop_back()) {
    Frame& frame = frames_.back();
    if (rules_.backjumping && !conflict.meets(frame.changes)) continue;
    conflict = frame.reasons = frame.reasons.with(conflict);
    if (frame.last_branch) continue;
    frame.last_branch = true;
    packing_.undo(frame.mark);
    --failures_left_;
    return true;
  }
  return false;
}

}  // namespace tenure::planning
