// Runs a grid on one host thread. A GPU promises no order, so blocks and threads run last to first.
#pragma once

#include <ucontext.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "kernel.h"
#include "memory.h"
#include "shared.h"
#include "traffic.h"

Dimensions threadIdx, blockIdx, blockDim, gridDim;

namespace fake {

// Empty unless a test is counting.
inline std::optional<Traffic> traffic;

inline std::uintptr_t ignored_start, ignored_size;

inline bool is_ignored(const void* address) { return std::uintptr_t(address) - ignored_start < ignored_size; }

struct Launch {
  const HostKernel& kernel;
  void** parameters;
  std::size_t shared_bytes;
  const Memory& memory;
  const char* fault = nullptr;  // The first that a thread made.
};

// A fiber runs thread after thread until one has to wait, so a kernel without barriers needs only one.
class Block {
 public:
  explicit Block(Launch& launch) : launch_(launch), shared_(launch.shared_bytes) {}

  void run() {
    current = this;
    for (std::size_t used = 0; unstarted_ > 0 || !ready_.empty();) {
      if (unstarted_ > 0) {
        if (used == fibers_.size()) fibers_.emplace_back(new Fiber);
        running_ = fibers_[used++].get();
        getcontext(&running_->context);
        running_->context.uc_stack = {running_->stack, 0, sizeof running_->stack};
        running_->context.uc_link = &scheduler_;
        makecontext(&running_->context, [] { current->run_threads(); }, 0);
      } else {
        running_ = ready_.front();
        ready_.pop_front();
      }
      swapcontext(&scheduler_, &running_->context);
    }
    if (!waiting_.empty()) note("threads wait at a barrier that others never reach");
  }

  void barrier(unsigned mask, bool orders_memory) {
    const Dimensions thread = threadIdx;
    const std::pair key(mask ? thread.x / 32 : 0, mask);
    std::vector<Fiber*>& arrived = waiting_[key];
    if (arrived.size() + 1 == (mask ? unsigned(__builtin_popcount(mask)) : blockDim.x)) {
      ready_.insert(ready_.end(), arrived.begin(), arrived.end());
      waiting_.erase(key);
      if (orders_memory && mask == 0) shared_.pass_block_barrier();
      if (orders_memory && mask == ~0u) shared_.pass_warp_barrier(thread.x / 32);
      return;
    }
    arrived.push_back(running_);
    swapcontext(&running_->context, &scheduler_);
    threadIdx = thread;
  }

  void access(const void* address, std::size_t size, bool writes, const void* site) {
    if (SharedMemory::is_near(address)) return note(shared_.access(address, size, writes));
    if (traffic && launch_.memory.holds(CUdeviceptr(address), size) && !is_ignored(address))
      requests_.add(threadIdx.x / 32, path().step(site), CUdeviceptr(address), size, writes);
  }

  Path& path() { return running_->path; }
  const Requests& requests() const { return requests_; }

  static inline Block* current;

 private:
  struct Fiber {
    ucontext_t context;
    Path path;
    char stack[512 << 10];
  };

  void run_threads() {
    while (unstarted_ > 0) {
      threadIdx = {--unstarted_, 0, 0};
      if (traffic) path() = {};
      launch_.kernel.run(launch_.parameters);
    }
  }

  void note(const char* fault) {
    if (!launch_.fault) launch_.fault = fault;
  }

  static inline std::vector<std::unique_ptr<Fiber>> fibers_;
  Launch& launch_;
  SharedMemory shared_;
  Requests requests_;
  unsigned unstarted_ = blockDim.x;
  ucontext_t scheduler_;
  Fiber* running_ = nullptr;
  std::deque<Fiber*> ready_;
  std::map<std::pair<unsigned, unsigned>, std::vector<Fiber*>> waiting_;  // By warp and mask.
};

// Returns what a thread did wrong, or null.
inline const char* run_grid(Launch launch, unsigned blocks, unsigned threads) {
  gridDim = {blocks, 1, 1};
  blockDim = {threads, 1, 1};
  for (unsigned index = blocks; index-- > 0;) {
    blockIdx = {index, 0, 0};
    Block block(launch);
    block.run();
    if (traffic) block.requests().add_to(*traffic);
  }
  return launch.fault;
}

}  // namespace fake

void fake_barrier(unsigned mask, bool orders_memory) { fake::Block::current->barrier(mask, orders_memory); }

void fake_access(const void* address, unsigned long size, bool writes, const void* site) {
  fake::Block::current->access(address, size, writes, site);
}

void fake_enter(const void* site) {
  if (fake::traffic) fake::Block::current->path().enter(site);
}

void fake_leave() {
  if (fake::traffic) fake::Block::current->path().leave();
}
