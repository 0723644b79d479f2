// Work runs as late as CUDA's rules allow, so that a missing dependency gives a wrong result every time.
#pragma once

#include <deque>
#include <functional>
#include <optional>
#include <utility>
#include <vector>

namespace fake {

struct Stream;

// All of a stream's work up to some moment.
struct Mark {
  Stream* stream = nullptr;
  long count = 0;
};

// What a stream was given while it captured.
using Graph = std::vector<std::function<void()>>;

struct Capture {
  bool restricts_all_threads;  // As in CUDA's global mode, which PyTorch uses.
  bool invalidated = false;
  Graph graph{};
};

struct Stream {
  struct Work {
    std::vector<Mark> after;
    std::function<void()> run;
  };

  int gpu;
  bool blocking;  // It and the legacy stream wait for each other.
  bool queried = false;
  long submitted = 0, done = 0;
  std::deque<Work> pending{};
  std::optional<Capture> capture{};

  Mark mark() { return {this, submitted}; }

  void run_until(long count) {
    while (done < count) {
      for (const Mark& mark : pending.front().after) mark.stream->run_until(mark.count);
      if (pending.front().run) pending.front().run();
      pending.pop_front();
      ++done;
    }
  }
};

}  // namespace fake
