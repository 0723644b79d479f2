// Counts work in whole steps, so that a search ends at the same point on every machine.
// Each loop charges about one step for every few nanoseconds that it takes.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <functional>
#include <utility>

namespace tenure::planning {

class Budget {
 public:
  // Work with this limit runs to its end, even after a request to stop.
  static constexpr int64_t kToTheEnd = INT64_MAX;

  // `should_stop` is asked every few milliseconds. It may throw, to abandon the work with no result.
  explicit Budget(std::function<bool()> should_stop) : should_stop_(std::move(should_stop)) {}

  void spend(int64_t steps) {
    spent_ += steps;
    if (spent_ < next_question_) return;
    next_question_ = spent_ + kStepsBetweenQuestions;
    stopped_ = should_stop_() || stopped_;
  }

  int64_t spent() const { return spent_; }

  // Returns whether fewer than `limit` steps have been spent in all, and no stop has been requested.
  bool within(int64_t limit) const { return limit == kToTheEnd || (spent_ < limit && !stopped_); }

  // Sorts in pieces, so that Ctrl-C is noticed. The order must be total, since standard libraries break ties
  // differently.
  template <class Iterator, class Less = std::less<>>
  void sort(Iterator begin, Iterator end, Less less = {}) {
    const auto count = static_cast<uint64_t>(end - begin);
    if (count <= kLargestPiece) {
      std::sort(begin, end, less);
      return spend(static_cast<int64_t>(count * std::bit_width(count)));
    }
    const Iterator middle = begin + count / 2;
    std::nth_element(begin, middle, end, less);
    spend(static_cast<int64_t>(count));
    sort(begin, middle, less);
    sort(middle, end, less);
  }

 private:
  static constexpr int64_t kStepsBetweenQuestions = 1 << 19;
  static constexpr uint64_t kLargestPiece = 1 << 20;

  std::function<bool()> should_stop_;
  int64_t spent_ = 0;
  int64_t next_question_ = kStepsBetweenQuestions;
  bool stopped_ = false;
};

}  // namespace tenure::planning
