"""The fake's checks of a kernel can fail, and its counts are those worked out by hand."""

import numpy as np
import pytest

import tenure as tn
from tests.cuda import fake
from tests.cuda.marks import needs_driver, needs_fake, needs_watching

pytestmark = needs_driver

SOURCE = """
extern "C" { extern __shared__ __align__(16) unsigned char shared_memory[]; }
namespace tenure::cuda {
enum Barrier { kNone, kShuffle, kWarp, kBlock, kHalfOfBlock };
void wait(int barrier) {
  if (barrier == kShuffle) __shfl_sync(~0u, 0, 0);
  if (barrier == kWarp) __syncwarp();
  if (barrier == kBlock || (barrier == kHalfOfBlock && threadIdx.x < 32)) __syncthreads();
}
extern "C" __global__ void exchange(float* out, int flip, int shift, int before_read, int after_read) {
  float* cells = reinterpret_cast<float*>(shared_memory) + shift;
  cells[threadIdx.x] = threadIdx.x;
  wait(before_read);
  out[threadIdx.x] = cells[threadIdx.x ^ flip];
  wait(after_read);
  cells[threadIdx.x] = 0;
}
extern "C" __global__ void sum(float* out, const float* in, int across, int along) {
  float total = 0;
  for (int i = 0; i < 8; ++i) total += in[threadIdx.x * across + i * along];
  out[threadIdx.x] = total;
}
}
"""
NONE, SHUFFLE, WARP, BLOCK, HALF_OF_BLOCK = range(5)


@needs_watching
@pytest.mark.parametrize(
    ("flip", "shift", "before_read", "after_read", "fault"),
    [
        (0, 0, NONE, NONE, None),
        (1, 0, WARP, WARP, None),
        (32, 0, BLOCK, BLOCK, None),
        (1, 0, NONE, WARP, "race"),
        (1, 0, WARP, NONE, "race"),
        (1, 0, SHUFFLE, WARP, "race"),
        (32, 0, WARP, BLOCK, "race"),
        (0, 0, HALF_OF_BLOCK, NONE, "never reach"),
        (0, 1, NONE, NONE, "outside"),
        (0, -1, NONE, NONE, "outside"),
    ],
)
def test_barriers_and_bounds(gpu, capfd, flip, shift, before_read, after_read, fault):
    out = tn.zeros(64, "f4", gpu)
    gpu._kernel(SOURCE, "exchange", 256).launch(1, 64, out, *np.int32([flip, shift, before_read, after_read]))
    results, violations = out.tolist(), fake.violations()
    if fault:
        assert len(violations) == 1 and fault in violations[0] and fault in capfd.readouterr().err
    else:
        assert (results, violations) == ([i ^ flip for i in range(64)], [])


@needs_fake
def test_a_block_gets_no_more_shared_memory_than_the_gpu_has(gpu):
    out = tn.zeros(64, "f4", gpu)
    gpu._kernel(SOURCE, "exchange", 163 << 10).launch(1, 64, out, *np.zeros(4, "i4"))
    with pytest.raises(tn.DeviceError, match="cuFuncSetAttribute"):
        gpu._kernel(SOURCE, "exchange", 164 << 10)


@needs_watching
@pytest.mark.parametrize(
    ("start", "across", "along", "sectors"), [(0, 1, 64, 4), (1, 1, 64, 5), (0, 8, 1, 32), (0, 0, 1, 1)]
)
def test_sectors_of_each_request(gpu, start, across, along, sectors):
    values, out = tn.zeros(513, "f4", gpu), tn.zeros(64, "f4", gpu)
    with fake.counting(gpu) as traffic:
        gpu._kernel(SOURCE, "sum").launch(1, 64, out, values[start:], *np.int32([across, along]))
    assert (traffic.fetched, traffic.stored) == (2 * 8 * sectors * 32, out.nbytes)
