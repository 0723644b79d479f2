// Runs a program over a batch.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "compiler/batch.h"
#include "compiler/machine_code.h"
#include "compiler/prefetch.h"
#include "compiler/program.h"
#include "compiler/run.h"
#include "cpu/workers.h"

namespace tenure {

inline constexpr std::size_t kLineBytes = 64;

inline std::size_t whole_lines(std::size_t bytes) {
  return (bytes + kLineBytes - 1) / kLineBytes * kLineBytes;
}

// Fixed once made, so any number of threads may run it at once, each with a workspace of its own.
class Replay {
 public:
  // `info` is the argument that takes each system's status, or negative if there is none.
  // Without `code`, the interpreter runs every system.
  Replay(std::shared_ptr<const Program> program, std::shared_ptr<const MachineCode> code, Batch batch,
         int info, bool threaded);

  std::size_t arguments() const { return batch_.arguments(); }
  // The bytes that let `threads` threads work. They must be aligned to 64.
  std::size_t workspace_bytes(int threads) const { return (threaded_ ? threads : 1) * share_bytes_; }

  // A brief run keeps the GIL, because releasing it would cost more than other threads could gain.
  bool is_brief() const;

  // Returns the failures that no `info` took, in no order; only they allocate. The calling thread asks
  // `interrupted` now and then, and all threads give up once it says so.
  std::vector<Failure> run(char* const* addresses, std::span<char> workspace, const Workers& workers,
                           const std::function<bool()>& interrupted) const;

 private:
  friend class Generated;
  friend class Interpreter;

  int lanes() const { return code_ ? code_->description().lanes : program_->lanes(); }

  std::shared_ptr<const Program> program_;
  std::shared_ptr<const MachineCode> code_;
  Batch batch_;
  int info_;
  bool threaded_;
  // A thread's workspace holds the interpreter's table of addresses and its cells. Generated code adds a
  // table and cells of its own, and a stage.
  std::size_t table_bytes_, interpreter_bytes_, share_bytes_;
  double tiles_, tile_cost_;
  std::vector<std::int64_t> tile_strides_;
  std::vector<Stream> streams_;
};

}  // namespace tenure
