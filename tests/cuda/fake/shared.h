// A block's shared memory. It finds accesses out of bounds, and races: two threads touch a word, one of them
// writes, and no barrier that both have passed lies between. The order of the threads does not matter.
#pragma once

#include <cstddef>
#include <cstring>
#include <string>
#include <vector>

#include "kernel.h"

unsigned char (*fake_shared)[];

namespace fake {

class SharedMemory {
 public:
  // It starts as NaN, as a float of any width.
  explicit SharedMemory(std::size_t size) : size_(size), words_((size + kWord - 1) / kWord) {
    std::memset(start(), 0xff, size);
    fake_shared = reinterpret_cast<unsigned char (*)[]>(start());
  }

  static bool is_near(const void* address) {
    return std::size_t(static_cast<const char*>(address) - space_) < sizeof space_;
  }

  void pass_block_barrier() { ++block_barriers_; }
  void pass_warp_barrier(unsigned warp) { ++warp_barriers_[warp]; }

  // Returns what is wrong with the access, or null.
  const char* access(const void* address, std::size_t size, bool writes) {
    const std::ptrdiff_t offset = static_cast<const char*>(address) - start();
    if (offset < 0 || offset + size > size_) return "a thread went outside its block's shared memory";
    const Access now{int(threadIdx.x), block_barriers_, warp_barriers_[threadIdx.x / 32]};
    for (std::size_t i = offset / kWord; i * kWord < offset + size; ++i) {
      Word& word = words_[i];
      if (races(word.write, now) || (writes && (races(word.read, now) || races(word.earlier_read, now))))
        return "two threads race for shared memory, with no barrier between them";
      if (!writes && word.read.thread != now.thread) word.earlier_read = word.read;
      (writes ? word.write : word.read) = now;
    }
    return nullptr;
  }

 private:
  static constexpr std::size_t kWord = 4, kMargin = 1 << 20;

  struct Access {
    int thread = -1;
    unsigned block_barriers = 0, warp_barriers = 0;  // That the thread had passed.
  };

  struct Word {
    Access write, read, earlier_read;  // The two reads are by different threads.
  };

  static bool races(const Access& before, const Access& now) {
    if (before.thread < 0 || before.thread == now.thread) return false;
    if (before.block_barriers != now.block_barriers) return false;
    return before.thread / 32 != now.thread / 32 || before.warp_barriers == now.warp_barriers;
  }

  static char* start() { return space_ + kMargin; }

  alignas(16) static inline char space_[2 * kMargin];
  std::size_t size_;
  std::vector<Word> words_;
  unsigned block_barriers_ = 0, warp_barriers_[32] = {};
};

}  // namespace fake
