#include "memory/pool.h"

#include <pthread.h>

#include <algorithm>
#include <bit>

#if __has_include(<sanitizer/asan_interface.h>)
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(memory, size) ((void)(memory), (void)(size))
#define ASAN_UNPOISON_MEMORY_REGION(memory, size) ((void)(memory), (void)(size))
#endif

namespace tenure::memory {
namespace {

// One lock serves all pools, so that fork can take it and the child finds every pool whole. It is never
// destroyed, because a foreign library may let go of a block from a static destructor.
std::mutex& mutex = *new std::mutex;
[[maybe_unused]] const int fork_handlers =
    pthread_atfork([] { mutex.lock(); }, [] { mutex.unlock(); }, [] { mutex.unlock(); });

// Consumers read a null pointer as "no array", so the host's empty blocks point here.
alignas(kHostAlignment) char no_bytes;

// AddressSanitizer sees a stale access inside a pool only if it is told which bytes are free.
void poison(Address address, std::size_t size) {
  ASAN_POISON_MEMORY_REGION(reinterpret_cast<void*>(address), size);
}
void unpoison(Address address, std::size_t size) {
  ASAN_UNPOISON_MEMORY_REGION(reinterpret_cast<void*>(address), size);
}

std::size_t less_or_zero(std::size_t a, std::size_t b) { return a > b ? a - b : 0; }

}  // namespace

class Pool::Pooled final : public Block, public Link<BySize>, public Link<ByAge> {
 public:
  static constexpr std::uint64_t kUnrecorded = std::numeric_limits<std::uint64_t>::max();

  Pooled(Pool& pool, SizeClass size_class)
      : size_class(size_class.index), size(size_class.size), pool_(pool) {}

  using Block::exposed_;

  const int size_class;
  const std::size_t size;
  std::uint64_t serial = kUnrecorded;  // How many requests were served before this one.
  std::uint64_t released_in = 0;       // The block was last released in this epoch.

 private:
  void dispose() noexcept override { pool_.release(*this); }

  Pool& pool_;
};

Pool::Pool(std::size_t alignment, bool host) : alignment_bits_(std::countr_zero(alignment)), host_(host) {}

Pool::~Pool() {
  evict_all();
  // What a driver has not been given back by now goes with the process.
  while (!evicted_.empty()) {
    const std::unique_ptr<Pooled> block(&evicted_.front());
    block->Link<ByAge>::unlink();
  }
}

// Eight classes for each doubling waste at most an eighth. Small sizes go up in steps of the alignment.
Pool::SizeClass Pool::classify(Request request) const {
  if (request.exact || request.size == 0) return {kUncached, request.size};
  const int step_bits = std::max(static_cast<int>(std::bit_width(request.size - 1)) - 4, alignment_bits_);
  const std::size_t steps = ((request.size - 1) >> step_bits) + 1;
  return {8 * (step_bits - alignment_bits_) + static_cast<int>(steps), steps << step_bits};
}

Hold Pool::allocate(Request request, Source& source) {
  const SizeClass size_class = classify(request);
  Hold hold;  // Before the lock: if an exception lets go of the block, the pool must be unlocked by then.
  std::unique_lock lock(mutex);
  Pooled* block = nullptr;
  if (size_class.index != kUncached && !by_size_[size_class.index].empty()) {
    // The newest block is the warmest in the host's caches. The oldest is the least likely to need a wait.
    block = host_ ? &by_size_[size_class.index].back() : &by_size_[size_class.index].front();
    uncache(*block);
    hold = lend(*block, request);
    if (!host_ && block->exposed_ && block->released_in >= finished_epochs_) {
      lock.unlock();
      synchronize(source);
      lock.lock();
    }
    block->exposed_ = false;
  } else {
    if (size_class.size > less_or_zero(limits_.total, stats_.in_use + reserved_)) return hold;
    reserved_ += size_class.size;
    evict_down_to(room_for_cache());
    lock.unlock();
    try {
      block = obtain(size_class, source);
    } catch (...) {
      lock.lock();
      reserved_ -= size_class.size;
      throw;
    }
    lock.lock();
    reserved_ -= size_class.size;
    if (!block) return hold;
    stats_.system_allocations += block->size > 0;
    hold = lend(*block, request);
  }

  // A lifetime's place in a recording is its serial number, so all the recordings must take it, or none.
  for (Recording* recording : recordings_) {
    auto& lifetimes = recording->lifetimes;
    if (lifetimes.size() == lifetimes.capacity()) lifetimes.reserve(2 * lifetimes.size() + 64);
  }
  for (Recording* recording : recordings_) {
    recording->lifetimes.push_back({recording->now++, Recording::kAlive, request.size, request.item_size});
  }
  block->serial = stats_.allocations++;
  return hold;
}

Pool::Pooled* Pool::obtain(SizeClass size_class, Source& source) {
  settle(source);
  auto block = std::make_unique<Pooled>(*this, size_class);
  if (block->size == 0) {
    block->address = host_ ? reinterpret_cast<Address>(&no_bytes) : 0;
  } else {
    block->address = source.allocate(block->size);
    if (!block->address) return nullptr;
    if (host_) poison(block->address, block->size);
  }
  return block.release();
}

Hold Pool::lend(Pooled& block, Request request) {
  stats_.in_use += block.size;
  stats_.peak = std::max(stats_.peak, stats_.in_use);
  if (lent_++ == 0) self_ = shared_from_this();
  block.serial = Pooled::kUnrecorded;
  if (host_) unpoison(block.address, request.size);
  return Hold(block);
}

void Pool::release(Pooled& block) noexcept {
  if (host_) poison(block.address, block.size);
  std::shared_ptr<Pool> last;  // Before the lock, which the pool's destructor takes.
  std::unique_lock lock(mutex);
  if (--lent_ == 0) last = std::move(self_);
  for (Recording* recording : recordings_) {
    if (block.serial == Pooled::kUnrecorded || block.serial < recording->first_serial) continue;
    recording->lifetimes[block.serial - recording->first_serial].upper = recording->now++;
  }
  stats_.in_use -= block.size;
  block.released_in = epoch_;
  const std::size_t room = room_for_cache();
  if (block.size_class == kUncached || block.size > room) {
    evicted_.push_back(block);
  } else {
    evict_down_to(room - block.size);
    by_size_[block.size_class].push_back(block);
    by_age_.push_back(block);
    stats_.cached += block.size;
  }
  // Once the lock is gone, another thread may release the last block.
  if (!evicted_.empty() && !last) last = self_;
  unlock_and_free(lock);
}

void Pool::unlock_and_free(std::unique_lock<std::mutex>& lock) {
  const bool any = host_ && !evicted_.empty();
  lock.unlock();
  if (any) settle(host_source());
}

void Pool::uncache(Pooled& block) {
  block.Link<BySize>::unlink();
  block.Link<ByAge>::unlink();
  stats_.cached -= block.size;
}

void Pool::evict_down_to(std::size_t cached) {
  while (stats_.cached > cached) {
    Pooled& oldest = by_age_.front();
    uncache(oldest);
    evicted_.push_back(oldest);
  }
}

std::size_t Pool::room_for_cache() const {
  return closed_ ? 0 : std::min(limits_.cache, less_or_zero(limits_.total, stats_.in_use + reserved_));
}

void Pool::settle(Source& source) {
  for (;;) {
    std::unique_lock lock(mutex);
    if (evicted_.empty()) return;
    Pooled& next = evicted_.front();
    if (!host_ && next.size > 0 && next.released_in >= finished_epochs_) {
      lock.unlock();
      synchronize(source);
      continue;
    }
    const std::unique_ptr<Pooled> block(&next);
    block->Link<ByAge>::unlink();
    lock.unlock();
    if (host_) unpoison(block->address, block->size);
    if (block->size > 0) source.free(block->address, block->size);
  }
}

void Pool::synchronize(Source& source) {
  std::unique_lock lock(mutex);
  const std::uint64_t ended = ++epoch_;
  lock.unlock();
  source.synchronize();
  lock.lock();
  finished_epochs_ = std::max(finished_epochs_, ended);
}

void Pool::evict_all() {
  std::unique_lock lock(mutex);
  evict_down_to(0);
  unlock_and_free(lock);
}

Stats Pool::stats() const {
  const std::lock_guard lock(mutex);
  return stats_;
}

Limits Pool::limits() const {
  const std::lock_guard lock(mutex);
  return limits_;
}

void Pool::set_limits(Limits limits) {
  std::unique_lock lock(mutex);
  limits_ = limits;
  evict_down_to(room_for_cache());
  unlock_and_free(lock);
}

void Pool::close() {
  std::unique_lock lock(mutex);
  closed_ = true;
  evict_down_to(0);
  unlock_and_free(lock);
}

void Pool::start(Recording& recording) {
  const std::lock_guard lock(mutex);
  recording.first_serial = stats_.allocations;
  recordings_.push_back(&recording);
}

void Pool::stop(Recording& recording) {
  const std::lock_guard lock(mutex);
  std::erase(recordings_, &recording);
}

std::vector<Recording::Lifetime> Pool::lifetimes(const Recording& recording) const {
  const std::lock_guard lock(mutex);
  auto lifetimes = recording.lifetimes;
  for (auto& lifetime : lifetimes) {
    if (lifetime.upper == Recording::kAlive) lifetime.upper = recording.now;
  }
  return lifetimes;
}

}  // namespace tenure::memory
