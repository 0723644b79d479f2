// The driver's functions that Tenure and its tests call. cuda-bindings finds any other missing.
#include <cuda.h>
#include <pthread.h>

#include "loader.h"
#include "machine.h"
#include "threads.h"

namespace fake {
namespace {

int setting(const char* name, int otherwise) { return getenv(name) ? std::atoi(getenv(name)) : otherwise; }

// One end of a copy. It is on the host if there is no GPU.
struct End {
  const Gpu* gpu;
  CUdeviceptr address;

  bool is_valid(std::size_t size) const {
    if (gpu) return gpu->memory.holds(address, size);
    return address && !machine.gpus[0].memory.holds(address, 1) && !machine.gpus[1].memory.holds(address, 1);
  }
  void* pointer() const { return reinterpret_cast<void*>(address); }
};

// The host's end too is touched only when the work runs, as it would be if it were pinned.
void transfer(std::vector<End> ends, std::size_t size, CUstream stream, std::function<void()> run) {
  for (const End& end : ends) require(end.is_valid(size), CUDA_ERROR_INVALID_VALUE);
  machine.current().submit(machine.stream_here(stream), [=] {
    for (const End& end : ends) {
      if (!end.is_valid(size)) return machine.violation("memory was freed under a pending copy");
    }
    for (const End& end : ends) {
      if (end.gpu) Memory::protect(end.address, size, true);
    }
    run();
    for (const End& end : ends) {
      if (end.gpu) Memory::protect(end.address, size, false);
    }
  });
}

void copy(End to, End from, std::size_t size, CUstream stream) {
  if (to.address < from.address + size && from.address < to.address + size)
    machine.violation("a copy overlaps");
  transfer({to, from}, size, stream, [=] { std::memmove(to.pointer(), from.pointer(), size); });
}

// From here on, each function has the name and the parameters of the driver's, less its prefix.

void Init(unsigned flags) {
  require(flags == 0, CUDA_ERROR_INVALID_VALUE);
  require(setting("FAKE_CUDA_GPUS", 2) > 0, CUDA_ERROR_NO_DEVICE);
  if (!machine.started) pthread_atfork(nullptr, nullptr, [] { machine.forked = true; });
  machine.started = true;
  // NVIDIA's loader takes a library that is in the process already over the one that pip installed.
  for (const char* name : {"/libcublas.so.13", "/libcusolver.so.12"})
    dlopen((getenv("FAKE_CUDA_KERNELS") + std::string(name)).c_str(), RTLD_NOW | RTLD_GLOBAL);
}

void DriverGetVersion(int* version) { *version = setting("FAKE_CUDA_VERSION", 13000); }
void DeviceGetCount(int* count) { *count = setting("FAKE_CUDA_GPUS", 2); }
void DeviceGet(CUdevice* device, int ordinal) { *device = machine.gpu(ordinal).index; }
void DeviceGetName(char* name, int size, CUdevice device) {
  std::snprintf(name, size, "%s", machine.gpu(device).name);
}

void DeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice device) {
  const std::map<CUdevice_attribute, int> known = {
      {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, machine.gpu(device).architecture / 10},
      {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, machine.gpu(device).architecture % 10},
      {CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, machine.gpu(device).multiprocessors},
      {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, machine.gpu(device).most_shared_bytes},
  };
  require(known.contains(attribute), CUDA_ERROR_INVALID_VALUE);
  *value = known.at(attribute);
}

void DevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  ++machine.gpu(device).retains;
  *context = reinterpret_cast<CUcontext>(&machine.gpu(device));
}

// What the last release leaves behind stays in the ledger, since another library's retain would keep it.
void DevicePrimaryCtxRelease(CUdevice device) {
  Gpu& gpu = machine.gpu(device);
  require(gpu.retains > 0, CUDA_ERROR_INVALID_CONTEXT);
  if (--gpu.retains > 0) return;
  gpu.synchronize();
  gpu.stack_limit = 1024;
}

void CtxPushCurrent(CUcontext context) { machine.contexts.push_back(&machine.gpu(context)); }

void CtxGetCurrent(CUcontext* context) {
  *context = machine.contexts.empty() ? nullptr : reinterpret_cast<CUcontext>(machine.contexts.back());
}

void CtxPopCurrent(CUcontext* context) {
  require(!machine.contexts.empty(), CUDA_ERROR_INVALID_CONTEXT);
  if (context) CtxGetCurrent(context);
  machine.contexts.pop_back();
}

void CtxSynchronize() { machine.current().synchronize(); }

void CtxGetLimit(std::size_t* value, CUlimit limit) {
  require(limit == CU_LIMIT_STACK_SIZE, CUDA_ERROR_UNSUPPORTED_LIMIT);
  *value = machine.current().stack_limit;
}

void CtxSetLimit(CUlimit limit, std::size_t value) {
  require(limit == CU_LIMIT_STACK_SIZE, CUDA_ERROR_UNSUPPORTED_LIMIT);
  machine.current().grow_stacks(value);
}

void MemAlloc(CUdeviceptr* address, std::size_t size) {
  machine.current().forbid_in_global_capture();
  require(size > 0, CUDA_ERROR_INVALID_VALUE);
  *address = machine.current().memory.allocate(size);
  require(*address, CUDA_ERROR_OUT_OF_MEMORY);
}

// A real one may wait for pending work, but does not promise to.
void MemFree(CUdeviceptr address) {
  machine.current().forbid_in_global_capture();
  require(machine.current().memory.free(address), CUDA_ERROR_INVALID_VALUE);
}

void PointerGetAttribute(void* value, CUpointer_attribute attribute, CUdeviceptr address) {
  require(attribute == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, CUDA_ERROR_INVALID_VALUE);
  const int index = machine.gpus[1].memory.holds(address, 1);
  require(machine.gpus[index].memory.holds(address, 1), CUDA_ERROR_INVALID_VALUE);
  *static_cast<int*>(value) = index;
}

void MemcpyHtoDAsync(CUdeviceptr to, const void* from, std::size_t size, CUstream stream) {
  copy({&machine.current(), to}, {nullptr, CUdeviceptr(from)}, size, stream);
}

void MemcpyDtoHAsync(void* to, CUdeviceptr from, std::size_t size, CUstream stream) {
  copy({nullptr, CUdeviceptr(to)}, {&machine.current(), from}, size, stream);
}

void MemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, std::size_t size, CUstream stream) {
  copy({&machine.current(), to}, {&machine.current(), from}, size, stream);
}

void MemcpyPeerAsync(CUdeviceptr to, CUcontext to_context, CUdeviceptr from, CUcontext from_context,
                     std::size_t size, CUstream stream) {
  copy({&machine.gpu(to_context), to}, {&machine.gpu(from_context), from}, size, stream);
}

void MemsetD8Async(CUdeviceptr address, unsigned char value, std::size_t size, CUstream stream) {
  const End to{&machine.current(), address};
  transfer({to}, size, stream, [=] { std::memset(to.pointer(), value, size); });
}

// As in a real driver, a new stream may get the handle of one that was destroyed with work pending.
void StreamCreate(CUstream* handle, unsigned flags) {
  Gpu& gpu = machine.current();
  *handle = std::exchange(machine.destroyed_stream, nullptr);
  if (!*handle) *handle = machine.new_handle<CUstream>();
  machine.streams[*handle] = &gpu.streams.emplace_back(gpu.index, !(flags & CU_STREAM_NON_BLOCKING));
}

// Its work still runs.
void StreamDestroy(CUstream handle) {
  machine.find(machine.streams, handle);
  machine.streams.erase(machine.destroyed_stream = handle);
}

// A `Stream` is never destroyed, so its address is unique.
void StreamGetId(CUstream handle, unsigned long long* id) {
  forbid_in_capture(machine.stream(handle));
  *id = reinterpret_cast<std::uintptr_t>(&machine.stream(handle));
}

void StreamGetCtx(CUstream stream, CUcontext* context) {
  *context = reinterpret_cast<CUcontext>(&machine.gpus[machine.stream(stream).gpu]);
}

Stream& observable(CUstream handle) {
  Stream& stream = machine.stream(handle);
  forbid_in_capture(stream);
  machine.gpus[stream.gpu].forbid_in_global_capture();
  return stream;
}

void StreamSynchronize(CUstream handle) {
  Stream& stream = observable(handle);
  stream.run_until(stream.submitted);
}

// Pending work is done at the second time of asking.
void StreamQuery(CUstream handle) {
  Stream& stream = observable(handle);
  require(stream.pending.empty() || (std::exchange(stream.queried, true) && !machine.stalled),
          CUDA_ERROR_NOT_READY);
  stream.run_until(stream.submitted);
}

void StreamBeginCapture(CUstream handle, CUstreamCaptureMode mode) {
  Stream& stream = machine.stream(handle);
  require(&stream != &machine.gpus[stream.gpu].legacy, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  require(!stream.capture, CUDA_ERROR_ILLEGAL_STATE);
  stream.capture = Capture{mode != CU_STREAM_CAPTURE_MODE_RELAXED};
}

void StreamIsCapturing(CUstream handle, CUstreamCaptureStatus* status) {
  const std::optional<Capture>& capture = machine.stream(handle).capture;
  *status = !capture               ? CU_STREAM_CAPTURE_STATUS_NONE
            : capture->invalidated ? CU_STREAM_CAPTURE_STATUS_INVALIDATED
                                   : CU_STREAM_CAPTURE_STATUS_ACTIVE;
}

void StreamEndCapture(CUstream handle, CUgraph* graph) {
  const std::optional<Capture> capture = std::exchange(machine.stream(handle).capture, std::nullopt);
  require(capture.has_value(), CUDA_ERROR_ILLEGAL_STATE);
  require(!capture->invalidated, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
  machine.graphs[*graph = machine.new_handle<CUgraph>()] = capture->graph;
}

void GraphInstantiateWithFlags(CUgraphExec* executable, CUgraph graph, unsigned long long flags) {
  require(flags == 0, CUDA_ERROR_INVALID_VALUE);
  const Graph& nodes = machine.find(machine.graphs, graph);
  machine.executables[*executable = machine.new_handle<CUgraphExec>()] = nodes;
}

void GraphLaunch(CUgraphExec executable, CUstream stream) {
  for (const auto& node : machine.find(machine.executables, executable))
    machine.current().submit(machine.stream_here(stream), node);
}

void GraphDestroy(CUgraph graph) { require(machine.graphs.erase(graph), CUDA_ERROR_INVALID_VALUE); }

void GraphExecDestroy(CUgraphExec executable) {
  require(machine.executables.erase(executable), CUDA_ERROR_INVALID_VALUE);
}

void EventCreate(CUevent* event, unsigned flags) {
  require(flags < 8, CUDA_ERROR_INVALID_VALUE);
  const int gpu = machine.current().index;
  machine.events[*event = machine.new_handle<CUevent>()] = {gpu};
}

void EventDestroy(CUevent event) {
  machine.find(machine.events, event);
  machine.events.erase(event);
}

void EventRecord(CUevent handle, CUstream stream_handle) {
  Event& event = machine.find(machine.events, handle);
  Stream& stream = machine.stream(stream_handle);
  require(event.gpu == stream.gpu, CUDA_ERROR_INVALID_HANDLE);
  forbid_in_capture(stream);  // CUDA allows it, but only the capture itself may then wait for the event.
  machine.gpus[stream.gpu].submit(stream, nullptr);
  event.mark = stream.mark();
}

void StreamWaitEvent(CUstream stream_handle, CUevent handle, unsigned flags) {
  require(flags == CU_EVENT_WAIT_DEFAULT, CUDA_ERROR_INVALID_VALUE);
  const Event& event = machine.find(machine.events, handle);
  Stream& stream = machine.stream(stream_handle);
  forbid_in_capture(stream, CUDA_ERROR_STREAM_CAPTURE_ISOLATION);
  if (event.mark.stream) machine.gpus[stream.gpu].submit(stream, nullptr, {event.mark});
}

void ModuleLoadData(CUmodule* module, const void* image) {
  const Gpu& gpu = machine.current();
  const Cubin cubin(static_cast<const char*>(image));
  require(!cubin.bytes.empty(), CUDA_ERROR_INVALID_IMAGE);
  require(cubin.architecture == gpu.architecture, CUDA_ERROR_NO_BINARY_FOR_GPU);
  require(gpu.memory.has_room_for_driver(), CUDA_ERROR_OUT_OF_MEMORY);
  void* library = build_for_host(cubin, cubin.uses_shared_memory || traffic);
  require(library, CUDA_ERROR_INVALID_SOURCE);
  machine.modules[*module = machine.new_handle<CUmodule>()] = {gpu.index, library, cubin.stack_size};
}

void ModuleUnload(CUmodule handle) {
  const Module& module = machine.find(machine.modules, handle);
  require(module.gpu == machine.current().index, CUDA_ERROR_INVALID_HANDLE);
  if (module.launches > 0) machine.violation("a module was unloaded under a pending launch");
  machine.modules.erase(handle);
}

void ModuleGetFunction(CUfunction* function, CUmodule handle, const char* name) {
  const Module& module = machine.find(machine.modules, handle);
  const void* kernel = dlsym(module.library, ("fake_kernel_" + std::string(name)).c_str());
  require(kernel, CUDA_ERROR_NOT_FOUND);
  machine.functions[*function = machine.new_handle<CUfunction>()] = {handle,
                                                                     static_cast<const HostKernel*>(kernel)};
}

void FuncGetAttribute(int* value, CUfunction_attribute attribute, CUfunction handle) {
  require(attribute == CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES, CUDA_ERROR_INVALID_VALUE);
  *value = machine.find(machine.modules, machine.find(machine.functions, handle).module).stack_size;
}

void FuncSetAttribute(CUfunction handle, CUfunction_attribute attribute, int value) {
  require(attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, CUDA_ERROR_INVALID_VALUE);
  require(value >= 0 && value <= machine.current().most_shared_bytes, CUDA_ERROR_INVALID_VALUE);
  machine.find(machine.functions, handle).most_shared_bytes = value;
}

void LaunchKernel(CUfunction handle, unsigned blocks, unsigned grid_y, unsigned grid_z, unsigned threads,
                  unsigned block_y, unsigned block_z, unsigned shared_bytes, CUstream stream_handle,
                  void** parameters, void** extra) {
  Gpu& gpu = machine.current();
  Stream& stream = machine.stream_here(stream_handle);
  const Function function = machine.find(machine.functions, handle);
  Module& module = machine.find(machine.modules, function.module);
  require(module.gpu == gpu.index, CUDA_ERROR_INVALID_HANDLE);
  require(blocks >= 1 && blocks < 1u << 31 && threads >= 1 && threads <= 1024, CUDA_ERROR_INVALID_VALUE);
  require(grid_y * grid_z * block_y * block_z == 1 && !extra, CUDA_ERROR_NOT_SUPPORTED);
  require(shared_bytes <= function.most_shared_bytes, CUDA_ERROR_INVALID_VALUE);
  require(gpu.memory.has_room_for_driver(), CUDA_ERROR_OUT_OF_MEMORY);
  if (module.stack_size > gpu.stack_limit) {
    machine.violation("a launch had to wait while the driver grew the threads' stacks");
    gpu.grow_stacks(module.stack_size);
  }

  // The parameters are copied now, and the memory that they point to is read when the kernel runs.
  std::vector<std::vector<char>> values;
  for (int i = 0; i < function.kernel->parameter_count; ++i) {
    const char* value = static_cast<const char*>(parameters[i]);
    values.emplace_back(value, value + function.kernel->parameter_sizes[i]);
  }
  const bool is_pending = !stream.capture;
  module.launches += is_pending;
  gpu.submit(stream, [=, &gpu]() mutable {
    if (!machine.modules.contains(function.module)) return machine.violation("a launch outlived its module");
    std::vector<void*> pointers;
    for (std::vector<char>& value : values) pointers.push_back(value.data());
    gpu.memory.protect_all(true);
    const Launch launch{*function.kernel, pointers.data(), shared_bytes, gpu.memory};
    if (const char* fault = run_grid(launch, blocks, threads)) machine.violation(fault);
    gpu.memory.protect_all(false);
    machine.modules.at(function.module).launches -= is_pending;
  });
}

template <auto function>
struct Entry;

template <class... Parameters, void (*function)(Parameters...)>
struct Entry<function> {
  static inline const char* name;

  static CUresult call(Parameters... arguments) {
    if (machine.idle) return CUDA_SUCCESS;
    const std::lock_guard lock(machine.mutex);
    try {
      admit(name);
      function(arguments...);
      return CUDA_SUCCESS;
    } catch (CUresult status) {
      return status;
    }
  }
};

// Assigning to `Declared` checks the function against NVIDIA's header.
template <class Declared, auto function>
std::pair<std::string, void*> entry(const char* name) {
  const Declared call = Entry<function>::call;
  return {Entry<function>::name = name, reinterpret_cast<void*>(call)};
}

CUresult GetErrorString(CUresult, const char** text) {
  *text = "says the fake driver";
  return CUDA_SUCCESS;
}

}  // namespace
}  // namespace fake

using fake::machine;

#define ENTRY(name) fake::entry<decltype(&cu##name), fake::name>("cu" #name)

CUresult cuGetProcAddress(const char* name, void** function, int, cuuint64_t,
                          CUdriverProcAddressQueryResult* found) {
  static const std::map<std::string, void*> functions = {
      ENTRY(Init),
      ENTRY(DriverGetVersion),
      ENTRY(DeviceGetCount),
      ENTRY(DeviceGet),
      ENTRY(DeviceGetName),
      ENTRY(DeviceGetAttribute),
      ENTRY(DevicePrimaryCtxRetain),
      ENTRY(DevicePrimaryCtxRelease),
      ENTRY(CtxPushCurrent),
      ENTRY(CtxPopCurrent),
      ENTRY(CtxGetCurrent),
      ENTRY(CtxSynchronize),
      ENTRY(CtxGetLimit),
      ENTRY(CtxSetLimit),
      ENTRY(MemAlloc),
      ENTRY(MemFree),
      ENTRY(PointerGetAttribute),
      ENTRY(MemcpyHtoDAsync),
      ENTRY(MemcpyDtoHAsync),
      ENTRY(MemcpyDtoDAsync),
      ENTRY(MemcpyPeerAsync),
      ENTRY(MemsetD8Async),
      ENTRY(StreamCreate),
      ENTRY(StreamDestroy),
      ENTRY(StreamGetId),
      ENTRY(StreamGetCtx),
      ENTRY(StreamSynchronize),
      ENTRY(StreamQuery),
      ENTRY(StreamWaitEvent),
      ENTRY(StreamBeginCapture),
      ENTRY(StreamIsCapturing),
      ENTRY(StreamEndCapture),
      ENTRY(GraphInstantiateWithFlags),
      ENTRY(GraphLaunch),
      ENTRY(GraphDestroy),
      ENTRY(GraphExecDestroy),
      ENTRY(EventCreate),
      ENTRY(EventDestroy),
      ENTRY(EventRecord),
      ENTRY(ModuleLoadData),
      ENTRY(ModuleUnload),
      ENTRY(ModuleGetFunction),
      ENTRY(FuncGetAttribute),
      ENTRY(FuncSetAttribute),
      ENTRY(LaunchKernel),
      {"cuGetProcAddress", reinterpret_cast<void*>(cuGetProcAddress)},  // cuda-bindings 13.0 asks for it.
      {"cuGetErrorString", reinterpret_cast<void*>(fake::GetErrorString)},
  };
  *function = functions.contains(name) ? functions.at(name) : nullptr;
  if (found) *found = *function ? CU_GET_PROC_ADDRESS_SUCCESS : CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
  return CUDA_SUCCESS;
}

// nvmath-python looks this one up by its symbol.
CUresult cuDriverGetVersion(int* version) { return fake::DriverGetVersion(version), CUDA_SUCCESS; }

// The controls, which __init__.py describes.
extern "C" {

int fake_calls(const char* name) {
  const std::lock_guard lock(machine.mutex);
  return machine.calls[name];
}

void fake_fail(const char* name, int nth, CUresult status) {
  const std::lock_guard lock(machine.mutex);
  machine.failing = name;
  machine.failing_call = nth;
  machine.failure = status;
}

void fake_stall(int stalled) {
  const std::lock_guard lock(machine.mutex);
  machine.stalled = stalled;
}

void fake_unconverge(int nth) { machine.until_unconverged = nth; }

void fake_idle(int idle) { machine.idle = idle; }

void fake_start_counting(std::uintptr_t ignored_start, std::uintptr_t ignored_size) {
  fake::traffic.emplace();
  fake::ignored_start = ignored_start;
  fake::ignored_size = ignored_size;
}

void fake_stop_counting(fake::Traffic* traffic) { *traffic = *std::exchange(fake::traffic, {}); }

void fake_ledger(int index, int* counts) {
  const std::lock_guard lock(machine.mutex);
  const fake::Gpu& gpu = machine.gpus[index];
  const auto is_here = [&](const auto& item) { return item.second.gpu == index; };
  counts[0] = gpu.retains;
  counts[1] = gpu.memory.count();
  counts[2] = std::ranges::count_if(machine.modules, is_here);
  counts[3] = std::ranges::count_if(machine.events, is_here);
  counts[4] = gpu.pending();
  counts[5] = gpu.handles;
}

const char* fake_violations() {
  const std::lock_guard lock(machine.mutex);
  static std::string reported;
  return (reported = std::exchange(machine.violations, "")).c_str();
}
}
