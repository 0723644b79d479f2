#include "compiler/generated.h"

#include <algorithm>
#include <bit>
#include <cstring>

namespace tenure {
namespace {

std::uint64_t first_lanes(int count) { return ~std::uint64_t{0} >> (64 - count); }

}  // namespace

Generated::Generated(const Replay& replay, Run& run, char* workspace,
                     const std::function<bool()>* interrupted, Interpreter& interpreter)
    : replay_(replay),
      code_(replay.code_->description()),
      run_(run),
      interrupted_(interrupted),
      interpreter_(interpreter) {
  tile_.systems = reinterpret_cast<decltype(tile_.systems)>(workspace);
  tile_.scratch = workspace + replay.table_bytes_;
  stage_ = tile_.scratch + whole_lines(code_.scratch_bytes);
  passage_ = {tile_.scratch, tile_.systems, replay.tile_strides_.data(), 0, 0, kBetweenPolls, poll,
              call,          this};
}

void Generated::work() {
  const Batch& batch = replay_.batch_;
  if (!replay_.program_->prologue().empty()) {
    batch.locate(0, replay_.program_->lanes(), run_.addresses, tile_);
    if (enter(0)) return interpreter_.work();  // What is shared makes every system rare.
  }
  for (std::int64_t first; (first = run_.unclaimed.fetch_add(run_.claim)) < batch.size();) {
    for (const auto end = std::min(first + run_.claim, batch.size()); first < end;) {
      if (run_.stopped) return;
      const std::int64_t in_row = batch.locate(first, code_.lanes, run_.addresses, tile_) + 1;
      const std::int64_t tiles = std::min(in_row, (end - first) / code_.lanes);
      first += tiles > 0 ? run_where_they_lie(first, tiles) : run_on_stage(first);
    }
  }
  interpreter_.flush();
}

std::int64_t Generated::run_where_they_lie(std::int64_t first, std::int64_t tiles) {
  if (code_.calls_kernels) tiles = 1;
  const std::uint64_t rare = enter(tiles);
  const std::int64_t finished = (tiles - passage_.tiles) * code_.lanes;
  if (const int info = replay_.info_; info >= 0) {
    char* const start = tile_.systems[info][0];
    const std::int64_t stride = replay_.batch_.stride(info);
    for (std::int64_t i = 0; i < finished; ++i) *reinterpret_cast<std::int32_t*>(start + i * stride) = 0;
  }
  if (!rare) return finished;
  replay_.batch_.locate(first + finished, code_.lanes, run_.addresses, tile_);
  finish_tile(first + finished, rare);
  return finished + code_.lanes;
}

std::int64_t Generated::run_on_stage(std::int64_t first) {
  finish_tile(first, enter_on_stage(first_lanes(tile_.active)));
  return tile_.active;
}

void Generated::finish_tile(std::int64_t first, std::uint64_t rare) {
  for (int lane = 0; lane < tile_.active; ++lane) {
    if (rare >> lane & 1) {
      interpreter_.take(tile_, lane, first + lane);
    } else if (replay_.info_ >= 0) {
      *reinterpret_cast<std::int32_t*>(tile_.systems[replay_.info_][lane]) = 0;
    }
  }
  const std::uint64_t usual = first_lanes(tile_.active) & ~rare;
  if (!code_.in_place || !rare || !usual) return;
  // Nothing was stored, so the tile runs again with a usual system in place of each rare one.
  for (std::size_t argument = 0; argument < replay_.arguments(); ++argument) {
    char** const systems = tile_.systems[argument];
    for (int lane = 0; lane < code_.lanes; ++lane) {
      if (!(usual >> lane & 1)) systems[lane] = systems[std::countr_zero(usual)];
    }
  }
  const int active = std::exchange(tile_.active, code_.lanes);
  enter_on_stage(usual);
  tile_.active = active;
}

std::uint64_t Generated::enter(std::int64_t tiles) {
  passage_.tiles = tiles;
  passage_.rare = 0;
  replay_.code_->run(passage_);
  passage_.until_poll -= static_cast<std::int64_t>(std::min(tiles * code_.tile_cost, 2.0 * kBetweenPolls));
  if (passage_.until_poll < 0) poll(&passage_);
  return run_.stopped ? 0 : passage_.rare;
}

std::uint64_t Generated::enter_on_stage(std::uint64_t wanted) {
  // The code reads only the first address of a packed argument. The system's own waits beside the stage.
  const auto each_packed = [&](auto visit) {
    char* stage = stage_;
    for (std::size_t argument = 0; argument < code_.packed_bytes.size(); ++argument) {
      if (const std::int64_t bytes = code_.packed_bytes[argument]) {
        visit(argument > replay_.program_->inputs(), tile_.systems[argument], stage + kLineBytes,
              *reinterpret_cast<char**>(stage), bytes);
        stage += kLineBytes + whole_lines(bytes * code_.lanes);
      }
    }
  };
  const int active = tile_.active;
  each_packed([&](bool is_output, char** systems, char* stage, char*& saved, std::int64_t bytes) {
    for (int lane = 0; !is_output && lane < active; ++lane)
      std::memcpy(stage + lane * bytes, systems[lane], bytes);
    // Idle lanes repeat the last system, and each copy doubles them.
    char* const last = stage + (active - 1) * bytes;
    for (int done = 1, all = code_.lanes - active + 1; !is_output && done < all; done *= 2)
      std::memcpy(last + done * bytes, last, std::min(done, all - done) * bytes);
    saved = std::exchange(systems[0], stage);
  });
  const std::uint64_t rare = enter(1) & wanted;
  const bool has_results = !run_.stopped && !(rare && code_.in_place);
  each_packed([&](bool is_output, char** systems, char* stage, char*& saved, std::int64_t bytes) {
    systems[0] = saved;
    for (int lane = 0; is_output && has_results && lane < active; ++lane)
      std::memcpy(systems[lane], stage + lane * bytes, bytes);
  });
  return rare;
}

bool Generated::poll(Passage* passage) {
  Generated& self = *static_cast<Generated*>(passage->context);
  passage->until_poll = kBetweenPolls;
  return self.run_.should_stop(self.interrupted_);
}

void Generated::call(Passage* passage, std::int64_t index, std::int64_t turn) {
  Generated& self = *static_cast<Generated*>(passage->context);
  const Step& step = self.replay_.program_->kernel_call(index);
  self.tile_.turn = turn;
  step.run(step, self.tile_);
  for (int lane = 0; step.failure && lane < self.code_.lanes; ++lane) {
    passage->rare |= std::uint64_t{std::exchange(self.tile_.status[lane], 0) != 0} << lane;
  }
}

}  // namespace tenure
