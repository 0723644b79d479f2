#include "compiler/interpreter.h"

#include <algorithm>
#include <new>

namespace tenure {

Interpreter::Interpreter(const Replay& replay, Run& run, char* workspace,
                         const std::function<bool()>* interrupted)
    : replay_(replay),
      run_(run),
      interrupted_(interrupted),
      every_lane_((LaneSet{1} << replay.program_->lanes()) - 1),
      prefetcher_(replay.streams_, replay.program_->body().size()) {
  frame_.systems = reinterpret_cast<decltype(frame_.systems)>(workspace);
  frame_.scratch = workspace + replay.table_bytes_;
}

void Interpreter::work() {
  const Batch& batch = replay_.batch_;
  const int lanes = replay_.program_->lanes();
  if (!replay_.program_->prologue().empty()) {
    batch.locate(0, lanes, run_.addresses, frame_);
    if (!run_prologue()) return;
  }
  for (std::int64_t first; (first = run_.unclaimed.fetch_add(run_.claim)) < batch.size();) {
    std::int64_t following = 0;
    for (const auto end = std::min(first + run_.claim, batch.size()); first < end; first += lanes) {
      if (following-- > 0) {
        batch.advance(lanes, frame_);
      } else {
        following = batch.locate(first, lanes, run_.addresses, frame_);
      }
      prefetcher_.start_tile();
      if (!run_tile()) return;
      report([first](int lane) { return first + lane; });
    }
  }
}

void Interpreter::take(const Frame& tile, int lane, std::int64_t position) {
  const int lanes = replay_.program_->lanes();
  for (std::size_t argument = 0; argument < replay_.arguments(); ++argument) {
    std::fill(frame_.systems[argument] + frame_.active, frame_.systems[argument] + lanes,
              tile.systems[argument][lane]);
  }
  taken_[frame_.active++] = position;
  if (frame_.active == lanes) flush();
}

void Interpreter::flush() {
  if (frame_.active > 0 && !run_.stopped && (has_run_prologue_ || run_prologue()) && run_tile()) {
    report([this](int lane) { return taken_[lane]; });
  }
  frame_.active = 0;
}

bool Interpreter::run_prologue() {
  has_run_prologue_ = execute(replay_.program_->prologue());
  frame_.shared_status = frame_.status[0];
  return has_run_prologue_;
}

bool Interpreter::run_tile() {
  std::fill_n(frame_.status, kVectorLanes, 0);
  frame_.stopped = frame_.dormant = 0;
  return execute(replay_.program_->body());
}

bool Interpreter::execute(std::span<const Step> steps, bool in_loop) {
  for (const Step *step = steps.data(), *end = step + steps.size(); step < end; ++step) {
    if (step->run) {
      step->run(*step, frame_);
      prefetcher_.advance(frame_);
      if ((until_poll_ -= step->cost) < 0) {
        until_poll_ = kBetweenPolls;
        if (run_.should_stop(interrupted_)) return false;
      }
    } else {
      if (!repeat(*step)) return false;
      step += step->body;
    }
    if (in_loop && frame_.dormant == every_lane_) break;
  }
  return true;
}

bool Interpreter::repeat(const Step& loop) {
  const std::span body(&loop + 1, static_cast<std::size_t>(loop.body));
  const std::int64_t outer = frame_.turn;
  const LaneSet dormant = frame_.dormant;
  for (std::int64_t turn = 0; turn < loop.turns && !body.empty() && frame_.dormant != every_lane_; ++turn) {
    frame_.turn = turn;
    if (!execute(body, true)) return false;
  }
  frame_.turn = outer;
  frame_.dormant = dormant | frame_.stopped;
  return true;
}

template <class Position>
void Interpreter::report(Position position_of) {
  if (replay_.info_ >= 0) {
    char* const* info = frame_.systems[replay_.info_];
    for (int lane = 0; lane < frame_.active; ++lane) {
      *reinterpret_cast<std::int32_t*>(info[lane]) = frame_.status[lane] & kStatusBits;
    }
    return;
  }
  std::int32_t failed = 0;
  for (const std::int32_t status : frame_.status) failed |= status;
  if (!failed) return;
  const std::lock_guard lock(run_.mutex);
  try {
    for (int lane = 0; lane < frame_.active; ++lane) {
      if (frame_.status[lane]) run_.failures.emplace_back(position_of(lane), frame_.status[lane]);
    }
  } catch (const std::bad_alloc&) {
    run_.out_of_memory = true;
  }
}

}  // namespace tenure
