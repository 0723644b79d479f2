// From a cubin to the same kernels, built for the host.
#pragma once

#include <dlfcn.h>
#include <elf.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace fake {

struct Cubin {
  std::string_view bytes;  // Empty if the image is not a cubin.
  int architecture = 0;
  std::vector<std::string> kernels;
  std::size_t stack_size = 0;  // The most that any of them needs.
  bool uses_shared_memory = false;

  explicit Cubin(const char* image) {
    Elf64_Ehdr header;
    if (std::memcmp(image, ELFMAG, SELFMAG) != 0) return;
    std::memcpy(&header, image, sizeof header);
    if (header.e_machine != EM_CUDA) return;
    bytes = {image, std::max(header.e_shoff + header.e_shnum * header.e_shentsize,
                             header.e_phoff + header.e_phnum * header.e_phentsize)};
    architecture = header.e_flags >> 8 & 0xff;

    // Only a kernel has a section for its parameters.
    constexpr std::string_view kPrefix = ".nv.constant0.";
    std::vector<Elf64_Shdr> sections(header.e_shnum);
    std::memcpy(sections.data(), image + header.e_shoff, sections.size() * sizeof sections[0]);
    for (const Elf64_Shdr& section : sections) {
      const std::string_view name = image + sections[header.e_shstrndx].sh_offset + section.sh_name;
      if (name.starts_with(kPrefix)) kernels.emplace_back(name.substr(kPrefix.size()));
      uses_shared_memory |= name.starts_with(".nv.shared.") && !name.starts_with(".nv.shared.reserved");
      if (name == ".nv.info") read_stack_sizes(bytes.substr(section.sh_offset, section.sh_size));
    }
  }

 private:
  // A record has a format, an attribute and a 16-bit field, which in one format is the length of what
  // follows.
  void read_stack_sizes(std::string_view records) {
    constexpr char kSized = 4, kMinStackSize = 0x12;
    for (std::uint16_t length = 0; !records.empty(); records.remove_prefix(4 + length)) {
      length = 0;
      if (records[0] == kSized) std::memcpy(&length, &records[2], sizeof length);
      if (records[1] != kMinStackSize) continue;
      std::int32_t size;  // After the index of the kernel's symbol.
      std::memcpy(&size, &records[8], sizeof size);
      stack_size = std::max<std::int64_t>(stack_size, size);
    }
  }
};

// Tenure's cache has each cubin, followed by a checksum of this size, beside its source.
inline std::filesystem::path source_of(const Cubin& cubin) {
  constexpr std::size_t kChecksum = 32;
  std::error_code error;
  for (const auto& entry :
       std::filesystem::directory_iterator(getenv("TENURE_CACHE_DIR") + std::string("/cuda"))) {
    if (entry.path().extension() != ".cubin" || entry.file_size(error) != cubin.bytes.size() + kChecksum)
      continue;
    std::string contents(cubin.bytes.size(), 0);
    std::ifstream(entry.path(), std::ios::binary).read(contents.data(), contents.size());
    if (contents == cubin.bytes) return std::filesystem::path(entry.path()).replace_extension(".cu");
  }
  return {};
}

// Null if that fails. In a process that has AddressSanitizer, the kernels get it too. Otherwise they can
// be watched, which is slower: see hooks.h.
inline void* build_for_host(const Cubin& cubin, bool watched) {
  const std::filesystem::path source = source_of(cubin);
  if (source.empty()) return nullptr;
  const bool sanitized = dlsym(RTLD_DEFAULT, "__asan_init");
  const std::string stem = getenv("FAKE_CUDA_KERNELS") / source.stem(),
                    library = stem + (sanitized ? ".asan.so"
                                      : watched ? ".watched.so"
                                                : ".so");
  if (!std::filesystem::exists(library)) {
    const std::string draft = stem + "." + std::to_string(getpid());
    std::string command = "printf '%s\\n' '#include \"" + source.string() + "\"'";
    for (const std::string& name : cubin.kernels) command += " 'EXPORT_KERNEL(" + name + ")'";
    command += " | LD_PRELOAD= " + std::string(getenv("FAKE_CUDA_BUILD")) + " - -o '" + draft + ".o'";
    command += sanitized ? " -fsanitize=address" : watched ? " -fsanitize=thread" : "";
    command +=
        " && LD_PRELOAD= " + std::string(getenv("FAKE_CUDA_LINK")) + " '" + draft + ".o' -o '" + draft + "'";
    if (std::system((command + (sanitized ? " -fsanitize=address" : "")).c_str()) != 0) return nullptr;
    std::filesystem::remove(draft + ".o");
    std::filesystem::rename(draft, library);
  }
  void* handle = dlopen(library.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (!handle) std::fprintf(stderr, "fake driver: %s\n", dlerror());
  return handle;
}

}  // namespace fake
