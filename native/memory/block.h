// A block of memory, which lives for as long as anything holds it.
#pragma once

#include <atomic>
#include <cstdint>
#include <utility>

namespace tenure::memory {

// Not a pointer, because the host cannot read every device's memory.
using Address = std::uintptr_t;

class Block {
 public:
  Address address = 0;

  virtual bool is_borrowed() const { return false; }

  // From now on, work that the device does not order may use this block: another library's, or a graph's.
  void expose() { exposed_ = true; }

 protected:
  ~Block() = default;

  bool exposed_ = false;  // Set by a holder, and read only once there is none.

 private:
  friend class Hold;

  // Runs when the last holder lets go: on any thread, perhaps without the GIL or after Python has gone.
  virtual void dispose() noexcept = 0;

  std::atomic<std::int64_t> holders_ = 0;
};

// One share in a block. An owner, each export and each running kernel has one.
class Hold {
 public:
  Hold() = default;
  // The first hold on a block.
  explicit Hold(Block& block) : block_(&block) { block.holders_.store(1, std::memory_order_relaxed); }
  Hold(const Hold& other) : block_(other.block_) {
    if (block_) block_->holders_.fetch_add(1, std::memory_order_relaxed);
  }
  Hold(Hold&& other) noexcept : block_(std::exchange(other.block_, nullptr)) {}
  Hold& operator=(Hold other) noexcept {
    std::swap(block_, other.block_);
    return *this;
  }
  ~Hold() {
    // A sole holder races with nobody, and is spared the costly decrement.
    if (sole() || (block_ && block_->holders_.fetch_sub(1, std::memory_order_acq_rel) == 1))
      block_->dispose();
  }

  explicit operator bool() const { return block_; }
  Block* get() const { return block_; }
  Address address() const { return block_->address; }
  bool sole() const { return block_ && block_->holders_.load(std::memory_order_acquire) == 1; }

 private:
  Block* block_ = nullptr;
};

}  // namespace tenure::memory
