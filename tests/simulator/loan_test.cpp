#include <doctest/doctest.h>
#include <sys/mman.h>

#include <thread>

#include "tests/simulator/workbench.hpp"

namespace fuseplan::testing {
namespace {

using simulator::Loan;

CUdeviceptr address_of(const void* pointer) { return reinterpret_cast<CUdeviceptr>(pointer); }

TEST_CASE_FIXTURE(Workbench, "kernels work in place on lent memory, at any offset from a line") {
  load(
      "KERNEL next(char* bytes) { ++bytes[threadIdx.x]; } KERNEL wide(uint4* x) { x[threadIdx.x] = x[threadIdx.x + 4]; "
      "}");
  alignas(64) std::array<char, 192> bytes{};
  for (std::size_t start = 1; start < 64; ++start) {
    bytes.fill(1);
    bytes[128] = 7;
    const Loan loan(&bytes[start], bytes.size() - start, true);
    run("next", blocks_of(1, bytes.size() - start), address_of(&bytes[start]));
    run("wide", blocks_of(1, 4), address_of(&bytes[64]));
    CHECK(bytes[start - 1] == 1);
    CHECK(bytes[start] == 2);
    CHECK(bytes[64] == 8);
  }
}

TEST_CASE_FIXTURE(Workbench, "a kernel faults outside a loan, after its end, and on writing a read-only one") {
  Words host{1, 2, 3, 4};
  const CUdeviceptr second = address_of(&host[1]);
  const CUdeviceptr out = allocate(12);
  const auto add = [&](CUdeviceptr to, CUdeviceptr from, unsigned count) {
    return fault_of("add", blocks_of(count, 1), to, from, 0U);
  };
  Loan loan(&host[1], 8, false);
  CHECK(add(out, second, 2) == "");
  CHECK(words(out, 2) == Words{2, 3});
  check_mentions(add(out, second, 3), {"out-of-bounds", "offset 8 of an allocation of 8 bytes"});
  check_mentions(add(out, second - 4, 1), {"out-of-bounds", "offset -4"});
  check_mentions(add(second, out + 4, 1), {"the write of 4 bytes", "read-only"});
  refused(cuda.memset_d8(second, 0, 4), {"read-only"});
  refused(cuda.memcpy_dtod(second, out, 4), {"read-only"});
  CHECK(host == Words{1, 2, 3, 4});
  loan = Loan();
  check_mentions(add(out, second, 1), {"out-of-bounds"});
}

TEST_CASE_FIXTURE(Workbench, "loans may overlap or repeat, and each gives only its own rights") {
  Words host{1, 2, 3, 4};
  const CUdeviceptr start = address_of(host.data());
  const Loan whole(host.data(), 16, false);
  std::vector<Loan> middles;
  middles.emplace_back(&host[1], 8, true);
  middles.emplace_back(&host[1], 8, true);
  middles.pop_back();
  require(launch("add", {start + 4, start + 4, 10}, nullptr, 2));
  CHECK(host == Words{1, 12, 13, 4});
  check_mentions(fault_of("add", blocks_of(2, 1), start + 4, start, 0U), {"race"});
  check_mentions(fault_of("store", blocks_of(1, 1), start + 12, start, 0U), {"read-only"});
  middles.clear();
  check_mentions(fault_of("store", blocks_of(1, 1), start + 4, start, 0U), {"read-only"});
}

TEST_CASE_FIXTURE(Workbench, "loans that lie side by side are counted apart") {
  alignas(64) std::array<unsigned, 2> host{};
  const Loan in(host.data(), 4, false);
  const Loan out(&host[1], 4, true);
  simulator::set_options({.count = true});
  require(launch("add", {address_of(&host[1]), address_of(host.data())}));
  const auto counted = simulator::take_counters().at(0).ranges.at(0).allocations;
  REQUIRE(counted.size() == 2);
  CHECK(counted[0].sectors_read == 1);
  CHECK(counted[1].sectors_written == 1);
}

TEST_CASE_FIXTURE(Workbench, "a loan touches none of its memory but what a kernel uses") {
  constexpr std::size_t bytes = std::size_t{16} << 30;
  constexpr std::size_t open_bytes = 1 << 16;
  auto* pages = static_cast<char*>(mmap(nullptr, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
  REQUIRE(pages != MAP_FAILED);
  char* last = pages + bytes - open_bytes;
  REQUIRE(mprotect(last, open_bytes, PROT_READ | PROT_WRITE) == 0);
  {
    const Loan loan(pages, bytes, true);
    require(launch("add", {address_of(last), address_of(last), 9}));
  }
  CHECK(last[0] == 9);
  munmap(pages, bytes);
}

TEST_CASE_FIXTURE(Workbench, "eight threads lend one array, allocate, capture and replay at once") {
  constexpr unsigned rounds = 20;
  simulator::set_device_model({.gpus = 2});
  const unsigned shared = 100;
  Words sums(8);
  const auto work = [&](unsigned number, CUcontext context, CUmemoryPool pool) {
    CUstream stream = nullptr;
    require(cuda.ctx_push_current(context));
    require(cuda.stream_create(&stream, CU_STREAM_NON_BLOCKING));
    for (unsigned round = 0; round < rounds; ++round) {
      unsigned result = 0;
      const Loan in(&shared, 4, false);
      const Loan out(&result, 4, true);
      CUdeviceptr scratch = 0;
      CUgraph graph = nullptr;
      CUgraphExec executable = nullptr;
      require(cuda.stream_begin_capture(stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL));
      require(cuda.mem_alloc_from_pool_async(&scratch, 4, pool, stream));
      require(launch("add", {scratch, address_of(&shared), number}, stream));
      require(launch("add", {address_of(&result), scratch, 1}, stream));
      require(cuda.mem_free_async(scratch, stream));
      require(cuda.stream_end_capture(stream, &graph));
      require(cuda.graph_instantiate(&executable, graph, 0));
      require(cuda.graph_launch(executable, stream));
      require(cuda.stream_synchronize(stream));
      require(cuda.graph_exec_destroy(executable));
      require(cuda.graph_destroy(graph));
      sums[number] += result;
    }
  };
  std::vector<std::pair<CUcontext, CUmemoryPool>> gpus{{new_context(0), new_pool(0)}, {new_context(1), new_pool(1)}};
  std::vector<std::jthread> threads;
  for (unsigned number = 0; number < sums.size(); ++number) {
    threads.emplace_back(work, number, gpus[number % 2].first, gpus[number % 2].second);
  }
  threads.clear();
  for (unsigned number = 0; number < sums.size(); ++number) CHECK(sums[number] == rounds * (101 + number));
  CHECK(simulator::call_counts().graph_launches == rounds * sums.size());
}

}  // namespace
}  // namespace fuseplan::testing
