#include "compiler/machine_code.h"

#include <sys/mman.h>

#include <cerrno>
#include <cstring>
#include <system_error>
#include <utility>

namespace tenure {

MachineCode::MachineCode(std::span<const char> image, Description description)
    : description_(std::move(description)), bytes_(image.size()) {
  // The memory is never writable and executable at once.
  memory_ = mmap(nullptr, bytes_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory_ == MAP_FAILED) throw std::system_error(errno, std::generic_category());
  std::memcpy(memory_, image.data(), bytes_);
  if (mprotect(memory_, bytes_, PROT_READ | PROT_EXEC) != 0) {
    const int error = errno;
    munmap(memory_, bytes_);
    throw std::system_error(error, std::generic_category());
  }
  __builtin___clear_cache(static_cast<char*>(memory_), static_cast<char*>(memory_) + bytes_);
}

MachineCode::~MachineCode() { munmap(memory_, bytes_); }

}  // namespace tenure
