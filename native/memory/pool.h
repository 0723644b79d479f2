// The cache of blocks that every device allocates from. It knows nothing of Python.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <memory>
#include <mutex>
#include <vector>

#include "memory/block.h"
#include "memory/list.h"
#include "memory/source.h"

namespace tenure::memory {

inline constexpr std::size_t kUnlimited = std::numeric_limits<std::size_t>::max();

// Bytes are those taken from the source, so after rounding up to a size class.
struct Stats {
  std::size_t in_use = 0, cached = 0, peak = 0;
  std::uint64_t allocations = 0, system_allocations = 0;
};

struct Limits {
  std::size_t total = kUnlimited;  // Bounds in_use + cached.
  std::size_t cache = 256 << 20;
};

struct Request {
  std::size_t size;
  std::size_t item_size;  // Only recorded: it is the alignment that the block needs in a plan.
  bool exact = false;     // Do not round up to a size class. Such a block is never cached.
};

// The requests that a pool served while it recorded. Time advances by one at each allocation and release.
struct Recording {
  static constexpr std::int64_t kAlive = -1;
  struct Lifetime {
    std::int64_t lower, upper;  // Live over [lower, upper).
    std::size_t size, item_size;
  };

  std::uint64_t first_serial = 0;
  std::int64_t now = 0;
  std::vector<Lifetime> lifetimes;
};

// Every method is safe across threads and fork. A source is never called with the pool locked.
//
// Letting go of a block calls no source but the host's. On any other device an evicted block waits in a
// queue until settle(), and none is freed until its source has synchronised since its release. An exposed
// block is not reused until then either. One that was never exposed is reused at once, since the device keeps
// its own work in order.
class Pool : public std::enable_shared_from_this<Pool> {
 public:
  Pool(std::size_t alignment, bool host);
  ~Pool();

  // Empty if the limit or the source refuses.
  Hold allocate(Request request, Source& source);
  // Gives the evicted blocks back to the source.
  void settle(Source& source);
  void synchronize(Source& source);
  void evict_all();

  Stats stats() const;
  Limits limits() const;
  void set_limits(Limits limits);
  // From now on nothing is cached, whatever the limits.
  void close();

  // The recording must stay where it is until it is stopped.
  void start(Recording& recording);
  void stop(Recording& recording);
  // A block that is still alive lasts until the end.
  std::vector<Recording::Lifetime> lifetimes(const Recording& recording) const;

 private:
  class Pooled;
  struct BySize;
  struct ByAge;
  struct SizeClass {
    int index;
    std::size_t size;
  };
  static constexpr int kUncached = -1;

  SizeClass classify(Request request) const;
  Pooled* obtain(SizeClass size_class, Source& source);
  void release(Pooled& block) noexcept;

  // Ends a change that may have evicted. Only the host can free at any time.
  void unlock_and_free(std::unique_lock<std::mutex>& lock);

  // These need the lock.
  Hold lend(Pooled& block, Request request);
  void uncache(Pooled& block);
  void evict_down_to(std::size_t cached);
  std::size_t room_for_cache() const;

  const int alignment_bits_;
  const bool host_;
  bool closed_ = false;
  // An export may outlive its device, so the pool keeps itself alive while any block is out.
  std::size_t lent_ = 0;
  std::shared_ptr<Pool> self_;
  Stats stats_;
  Limits limits_;
  std::size_t reserved_ = 0;  // Bytes that are being asked of the source. They count towards the limit.
  // Each synchronisation ends an epoch. Work submitted in the first `finished_epochs_` of them is done.
  std::uint64_t epoch_ = 0, finished_epochs_ = 0;
  // Each list is in order of release.
  std::array<List<Pooled, BySize>, 512> by_size_;
  List<Pooled, ByAge> by_age_, evicted_;
  std::vector<Recording*> recordings_;
};

}  // namespace tenure::memory
