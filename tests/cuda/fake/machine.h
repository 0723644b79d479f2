// The state behind the driver's functions, and the checks that they share.
#pragma once

#include <cuda.h>
#include <dlfcn.h>

#include <cstdio>
#include <list>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <thread>

#include "kernel.h"
#include "memory.h"
#include "streams.h"

namespace fake {

// A check throws the status that the function returns.
inline void require(bool condition, CUresult otherwise) {
  if (!condition) throw otherwise;
}

// A call that a capture forbids fails, and ruins the capture too.
inline void forbid_in_capture(Stream& stream, CUresult status = CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED) {
  if (!stream.capture) return;
  stream.capture->invalidated = true;
  throw status;
}

// A GPU, and its primary context, whose handle is this object's address.
struct Gpu {
  int index;
  const char* name;
  int architecture;
  int multiprocessors, most_shared_bytes;
  int retains = 0;
  int handles = 0;                 // Of cuBLAS and cuSOLVER.
  std::size_t stack_limit = 1024;  // In bytes, for each thread.
  Memory memory{};
  Stream legacy{index, true};
  std::list<Stream> streams{};
  std::map<std::thread::id, Stream*> per_thread{};

  void submit(Stream& stream, std::function<void()> run, std::vector<Mark> after = {}) {
    if (stream.capture) {
      require(!stream.capture->invalidated, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
      return stream.capture->graph.push_back(std::move(run));
    }
    if (&stream == &legacy) {
      for (Stream& other : streams) {
        if (other.blocking) forbid_in_capture(other, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
        if (other.blocking && !other.pending.empty()) after.push_back(other.mark());
      }
    } else if (stream.blocking) {
      after.push_back(legacy.mark());
    }
    stream.pending.push_back({std::move(after), std::move(run)});
    stream.queried = false;
    ++stream.submitted;
  }

  // The newest stream first, which is the order least likely to be the one that was meant.
  void synchronize() {
    for (Stream& stream : streams) forbid_in_capture(stream);
    for (auto stream = streams.rbegin(); stream != streams.rend(); ++stream)
      stream->run_until(stream->submitted);
    legacy.run_until(legacy.submitted);
  }

  // For the calls that CUDA names potentially unsafe, since they may wait: to allocate, free or query.
  void forbid_in_global_capture() {
    for (Stream& stream : streams) {
      if (stream.capture && stream.capture->restricts_all_threads) forbid_in_capture(stream);
    }
  }

  // The driver waits for the whole GPU before it moves the threads' stacks.
  void grow_stacks(std::size_t size) {
    synchronize();
    require(memory.has_room_for_driver(), CUDA_ERROR_OUT_OF_MEMORY);
    stack_limit = size;
  }

  int pending() const {
    int count = legacy.pending.size();
    for (const Stream& stream : streams) count += stream.pending.size();
    return count;
  }
};

struct Event {
  int gpu;
  Mark mark{};
};

struct Module {
  int gpu;
  void* library;
  std::size_t stack_size;
  int launches = 0;  // That are pending.
};

struct Function {
  CUmodule module;
  const HostKernel* kernel;
  unsigned most_shared_bytes = 48 << 10;
};

struct Machine {
  std::mutex mutex;
  bool started = false, forked = false, stalled = false, idle = false;
  Gpu gpus[2] = {{0, "Fake A100-SXM4", 80, 2, 163 << 10}, {1, "Fake H100 PCIe", 90, 132, 227 << 10}};
  std::map<CUstream, Stream*> streams;
  CUstream destroyed_stream = nullptr;
  std::map<CUevent, Event> events;
  std::map<CUgraph, Graph> graphs;
  std::map<CUgraphExec, Graph> executables;
  std::map<CUmodule, Module> modules;
  std::map<CUfunction, Function> functions;

  std::map<std::string, int> calls;  // "" counts them all.
  std::string failing;
  int failing_call = 0, until_unconverged = 0;
  CUresult failure = CUDA_SUCCESS;
  std::string violations;
  std::uintptr_t last_handle = 1 << 20;

  static inline thread_local std::vector<Gpu*> contexts;

  template <class Handle>
  Handle new_handle() {
    return reinterpret_cast<Handle>(last_handle += 16);
  }

  void violation(const std::string& what) {
    std::fprintf(stderr, "fake driver: %s\n", what.c_str());
    violations += what + "\n";
  }

  // A real driver may crash on a handle that is not alive.
  template <class Handle, class Item>
  Item& find(std::map<Handle, Item>& items, Handle handle) {
    if (!items.contains(handle)) violation("a handle that is not alive was used");
    require(items.contains(handle), CUDA_ERROR_INVALID_HANDLE);
    return items.at(handle);
  }

  Gpu& gpu(CUdevice device) {
    require(device == 0 || device == 1, CUDA_ERROR_INVALID_DEVICE);
    return gpus[device];
  }

  Gpu& gpu(CUcontext context) {
    Gpu* gpu = reinterpret_cast<Gpu*>(context);
    require(gpu == &gpus[0] || gpu == &gpus[1], CUDA_ERROR_INVALID_CONTEXT);
    require(gpu->retains > 0, CUDA_ERROR_CONTEXT_IS_DESTROYED);
    return *gpu;
  }

  Gpu& current() {
    require(!contexts.empty(), CUDA_ERROR_INVALID_CONTEXT);
    return gpu(reinterpret_cast<CUcontext>(contexts.back()));
  }

  Stream& stream(CUstream handle) {
    if (!handle || handle == CU_STREAM_LEGACY) return current().legacy;
    if (handle != CU_STREAM_PER_THREAD) return *find(streams, handle);
    Stream*& own = current().per_thread[std::this_thread::get_id()];
    if (!own) own = &current().streams.emplace_back(current().index, true);
    return *own;
  }

  Stream& stream_here(CUstream handle) {
    require(stream(handle).gpu == current().index, CUDA_ERROR_INVALID_HANDLE);
    return stream(handle);
  }
};

// Never destroyed, so that a late call is reported and does not crash.
inline Machine& machine = *new Machine;

// What every call goes through before its own work.
inline void admit(const std::string& name) {
  static const auto python_is_up = reinterpret_cast<int (*)()>(dlsym(RTLD_DEFAULT, "Py_IsInitialized"));
  if (python_is_up && !python_is_up()) machine.violation(name + " was called while Python was exiting");
  if (machine.forked && name != "cuInit") machine.violation(name + " was called after a fork");
  require(!machine.forked && (machine.started || name == "cuInit" || name == "cuDriverGetVersion"),
          CUDA_ERROR_NOT_INITIALIZED);
  ++machine.calls[""];
  ++machine.calls[name];
  // Nothing can make a balanced pop fail, and nothing could recover if it did.
  if (machine.failing_call == 0 || name == "cuCtxPopCurrent") return;
  if (machine.failing.empty() || machine.failing == name)
    require(--machine.failing_call > 0, machine.failure);
}

}  // namespace fake
