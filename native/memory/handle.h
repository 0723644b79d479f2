// What buffers and tensors share: a way to a block that is checked at each use.
#pragma once

#include <cstdint>

#include "memory/device.h"
#include "memory/numpy.h"

namespace tenure::memory {

// Holds a block whatever happens to its handles, and has no way to let go but its own end.
struct Pin {
  Hold block;
  Address address;  // Of the first element.
};

// An owner keeps its block in its own slot. A view points at its owner's slot, and keeps the owner's Python
// object alive. A view of a view points there too, so it does not depend on the view that it came from.
class Handle {
 public:
  Handle(const Handle&) = delete;

  const DeviceRef& device() const { return device_; }
  const Dtype& dtype() const { return *dtype_; }
  std::int64_t offset() const { return offset_; }
  bool is_bound() const { return generation_ == slot_->generation(); }
  bool is_usable() const { return is_bound() && !device_->inherited(); }
  // This needs a bound handle, and is valid only until Python code runs.
  Address address() const { return slot_->block().address() + offset_; }

  int traverse(visitproc visit, void* arg) const;
  // For garbage that is about to be taken apart, which may include the deleter and what it needs.
  void run_deleter_early();

 protected:
  static constexpr std::uint64_t kUnbound = 0;

  Handle(DeviceRef device, const Dtype& dtype) : device_(std::move(device)), dtype_(&dtype) {}
  // Bound exactly if the parent is.
  Handle(const Handle& parent, nb::handle parent_object, const Dtype& dtype, std::int64_t offset)
      : device_(parent.device_),
        owner_(parent.is_view() ? parent.owner_ : nb::borrow(parent_object)),
        slot_(parent.slot_),
        generation_(parent.generation_),
        dtype_(&dtype),
        offset_(parent.offset_ + offset) {}
  ~Handle() = default;

  bool is_view() const { return slot_ != &own_slot_; }
  // This needs a bound handle.
  Pin pin() const { return {slot_->block(), address()}; }

  DeviceRef device_;
  nb::object owner_;
  Slot own_slot_;  // After the device, whose list it must leave first.
  Slot* slot_ = &own_slot_;
  std::uint64_t generation_ = kUnbound;
  const Dtype* dtype_;
  std::int64_t offset_ = 0;  // In bytes, from the start of the block to the first element.
};

class Tensor : public Handle {
 public:
  // An owner, which has no block until adopt().
  Tensor(DeviceRef device, const Dtype& dtype, Layout&& layout, bool readonly)
      : Handle(std::move(device), dtype), layout_(std::move(layout)), readonly_(readonly) {}
  Tensor(const Handle& parent, nb::handle parent_object, const Dtype& dtype, std::int64_t offset,
         Layout&& layout, bool readonly)
      : Handle(parent, parent_object, dtype, offset), layout_(std::move(layout)), readonly_(readonly) {}

  const Layout& layout() const { return layout_; }
  // For making a view: that the tensor was freed matters more than whatever else is wrong.
  const Layout& checked_layout(const char* operation) const {
    check(operation);
    return layout_;
  }
  std::int64_t nbytes() const { return layout_.count() * dtype_->size; }
  bool is_packed() const { return layout_.is_packed(dtype_->size); }
  bool readonly() const { return readonly_; }

  void adopt(Hold block, const char* operation);
  void check(const char* operation) const {
    if (!is_usable()) refuse(operation);
  }
  Pin pin(const char* operation) const;
  // Valid for as long as a pin that was taken just before.
  Elements elements() const { return {address(), layout_, dtype_, readonly_}; }
  void resize(Layout shape);
  void close();

 private:
  [[noreturn]] void refuse(const char* operation) const;

  Layout layout_;
  std::int64_t capacity_ = 0;  // The size in bytes before the first resize, once there has been one.
  bool readonly_;
};

class Buffer : public Handle {
 public:
  Buffer(DeviceRef device, const Dtype& dtype, std::int64_t size);
  // Throws unless the window lies inside the parent's.
  Buffer(const Buffer& parent, nb::handle parent_object, const Dtype& dtype, std::int64_t size,
         std::int64_t offset);

  std::int64_t size() const { return size_; }
  std::int64_t nbytes() const { return size_ * dtype_->size; }
  bool is_allocated() const { return static_cast<bool>(slot_->block()); }

  void check(const char* operation) const;
  Pin pin(const char* operation) const;
  void allocate();
  void ensure_allocated(const char* operation);
  void deallocate();
  void close();

 private:
  std::int64_t size_;
};

// Throws unless `size` bytes at `offset` lie within the first `available`. Returns the offset.
std::int64_t check_window(std::int64_t offset, std::int64_t size, std::int64_t available,
                          const char* operation);

}  // namespace tenure::memory
