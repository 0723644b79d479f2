#include "planning/group_search.h"

namespace tenure::planning {
namespace {

constexpr int64_t kFailuresPerAttempt = 25;

}  // namespace

GroupSearch::GroupSearch(const Instance& instance, Budget& budget, Random& random)
    : instance_(instance),
      budget_(budget),
      random_(random),
      bodies_(instance),
      precedences_(instance, bodies_, budget),
      priorities_(bodies_.count()) {}

Outcome GroupSearch::attempt(int64_t bytes, int64_t limit, const Offsets& guide) {
  int64_t failures_left = kFailuresPerAttempt * luby(++attempts_);
  const bool guided = !guide.empty() && random_.below(2);
  for (int64_t& priority : priorities_) priority = 4 + random_.below(4);
  std::vector<Frame> frames;  // the choices whose other side has not been tried
  bool possible = precedences_.restart(bytes, limit);
  while (budget_.within(limit)) {
    if (possible) {
      const int collision = choose_collision();
      if (collision == kNoCollision) return Outcome::kFound;
      frames.push_back({choose_side(collision, guided ? &guide : nullptr), precedences_.mark()});
      possible = precedences_.choose(frames.back().arc, limit);
      continue;
    }
    if (frames.empty()) return Outcome::kImpossible;
    if (--failures_left < 0) break;
    precedences_.undo(frames.back().mark);
    possible = precedences_.choose(frames.back().arc ^ 1, limit);
    frames.pop_back();
  }
  return Outcome::kUndecided;
}

Offsets GroupSearch::offsets() const {
  Offsets offsets(instance_.count());
  for (int body = 0; body < bodies_.count(); ++body) {
    for (const auto [i, shift] : bodies_.members(body)) offsets[i] = precedences_.lowest(body) + shift;
  }
  return offsets;
}

// Chooses the colliding pair with the least ratio of slack to past failures, which is the dom/wdeg rule.
int GroupSearch::choose_collision() {
  const auto& arcs = precedences_.arcs();
  int chosen = kNoCollision;
  int64_t least = kNever, collisions = 0;
  for (int arc = 0; arc < std::ssize(arcs); arc += 2) {
    if (precedences_.holds(arc) || precedences_.holds(arc + 1)) continue;
    ++collisions;
    const int a = arcs[arc].from, b = arcs[arc].to;
    const int64_t slack =
        std::min(precedences_.slack(arc) / 2 + precedences_.slack(arc + 1) / 2, kNever >> 17);
    const int64_t weight =
        (1 + precedences_.failures(a) + precedences_.failures(b)) * (priorities_[a] + priorities_[b]);
    if (const int64_t score = ((slack + 1) << 16) / weight; score < least) {
      least = score;
      chosen = arc;
    }
  }
  budget_.spend(10 + std::ssize(arcs) / 2 + 2 * collisions);
  return chosen;
}

int GroupSearch::choose_side(int arc, const Offsets* guide) const {
  if (!guide) return arc + (precedences_.slack(arc + 1) > precedences_.slack(arc));
  const auto offset = [&](int body) { return (*guide)[bodies_.members(body).front().item]; };
  const auto [from, to, length] = precedences_.arcs()[arc];
  return arc + (offset(to) < offset(from) + length);
}

}  // namespace tenure::planning
