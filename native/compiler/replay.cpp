#include "compiler/replay.h"

#include <algorithm>
#include <new>

#include "compiler/generated.h"
#include "compiler/interpreter.h"

namespace tenure {
namespace {

// In the cycles that Step::cost counts.
constexpr double kBrief = 10e3;
constexpr double kWorthAThread = 60e3;
constexpr double kLargestClaim = 1e6;

// In bytes. Shorter arrays are in the cache.
constexpr std::int64_t kShortestStream = 64 * 1024;

}  // namespace

Replay::Replay(std::shared_ptr<const Program> program, std::shared_ptr<const MachineCode> code, Batch batch,
               int info, bool threaded)
    : program_(std::move(program)),
      code_(std::move(code)),
      batch_(std::move(batch)),
      info_(info),
      threaded_(threaded),
      table_bytes_(batch_.arguments() * sizeof(char* [kMaxLanes])),
      interpreter_bytes_(table_bytes_ + whole_lines(program_->scratch_bytes())),
      share_bytes_(interpreter_bytes_),
      tiles_(static_cast<double>((batch_.size() + lanes() - 1) / lanes())),
      tile_cost_(std::max(code_ ? code_->description().tile_cost : program_->tile_cost(), 1.0)) {
  for (std::size_t argument = 0; argument < batch_.arguments(); ++argument) {
    const std::int64_t stride = batch_.stride(argument);
    tile_strides_.push_back(lanes() * stride);
    if (stride > 0 && stride <= kPrefetching.widest_system && batch_.size() > kShortestStream / stride) {
      streams_.push_back({static_cast<int>(argument), program_->lanes() * stride});
    }
  }
  if (!code_) return;
  share_bytes_ += table_bytes_ + whole_lines(code_->description().scratch_bytes);
  for (const std::int64_t bytes : code_->description().packed_bytes) {
    if (bytes) share_bytes_ += kLineBytes + whole_lines(bytes * lanes());
  }
}

bool Replay::is_brief() const {
  return tiles_ * tile_cost_ + program_->prologue_cost() < kBrief && !program_->may_run_long();
}

std::vector<Failure> Replay::run(char* const* addresses, std::span<char> workspace, const Workers& workers,
                                 const std::function<bool()>& interrupted) const {
  if (workspace.size() < share_bytes_) throw std::invalid_argument("the workspace is too small");
  if (batch_.size() == 0) return {};
  const double most = std::min<std::size_t>(threaded_ ? workers.count() : 1, workspace.size() / share_bytes_);
  const int shares =
      static_cast<int>(std::clamp(std::min(tiles_ * tile_cost_ / kWorthAThread, tiles_), 1.0, most));
  // Several claims for each thread even out their speeds. Long ones keep the prefetcher on track.
  const int claims = shares > 1 ? 8 * shares : 1;
  const double tiles_per_claim = std::max(std::min(tiles_ / claims, kLargestClaim / tile_cost_), 1.0);

  Run run{.addresses = addresses, .claim = lanes() * static_cast<std::int64_t>(tiles_per_claim)};
  workers.for_each_share(shares, [&](int share) {
    char* const memory = workspace.data() + share * share_bytes_;
    const auto* const asks = share == 0 ? &interrupted : nullptr;
    Interpreter interpreter(*this, run, memory, asks);
    if (code_) {
      Generated(*this, run, memory + interpreter_bytes_, asks, interpreter).work();
    } else {
      interpreter.work();
    }
  });
  if (run.out_of_memory) throw std::bad_alloc();
  return std::move(run.failures);
}

}  // namespace tenure
