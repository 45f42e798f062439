// The host's cost of a launch of add_rms_norm. It is for a driver that does nothing, so no address is real.
#include <benchmark/benchmark.h>
#include <dlpack/dlpack.h>

#include <fuseplan/fuseplan.hpp>

#include "runtime/device_state.hpp"

namespace {
thread_local std::int64_t allocations = 0;
}

[[gnu::noinline]] void* operator new(std::size_t bytes) {
  ++allocations;
  if (void* memory = std::malloc(bytes)) return memory;
  throw std::bad_alloc();
}
[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, std::size_t /*bytes*/) noexcept { std::free(memory); }

namespace fuseplan {
namespace {

/// x, residual, weight, y and h.
struct Tensors {
  std::array<TensorView, 5> all;

  Tensors() {
    for (std::uint64_t at = 0; at < all.size(); ++at)
      all[at] = {(at + 1) << 40, DType::bf16, at == 2 ? Extents{4096} : Extents{8, 4096}};
  }
  void resize(std::int64_t rows, std::int64_t width) {
    for (TensorView& tensor : all) {
      tensor.shape[0] = rows;
      tensor.shape.back() = width;
    }
  }
};

/// `step` gets the number of its iteration, and is first run for `warm_up` of them, to compile what it needs.
template <class Step>
void add_benchmark(const std::string& name, const Device& device, Step step, int threads = 1) {
  const auto loop = [=](benchmark::State& state) mutable {
    constexpr std::int64_t warm_up = 1024;
    const InContext scope(device.state());
    Tensors tensors;
    std::int64_t number = 0;
    while (number < warm_up) step(tensors, number++).value();
    const std::int64_t before = allocations;
    for ([[maybe_unused]] const auto iteration : state) step(tensors, number++).value();
    const auto made = static_cast<double>(allocations - before);
    state.counters["allocations"] = made;
  };
  // With several threads, Google Benchmark's CPU column is the time of one launch on one thread.
  benchmark::RegisterBenchmark(name.c_str(), loop)->Threads(threads);
}

void add_benchmarks(const Executable& executable) {
  const Device& device = executable.device();
  const auto launch = [executable](Tensors& tensors, std::int64_t) {
    const auto& [x, residual, weight, y, h] = tensors.all;
    return executable.launch({x, residual, weight}, {y, h});
  };
  add_benchmark("repeated", device, launch);
  add_benchmark("repeated", device, launch, 2);
  add_benchmark("new_addresses", device, [=](Tensors& tensors, std::int64_t number) {
    for (TensorView& tensor : tensors.all) tensor.address += 512;
    return launch(tensors, number);
  });
  add_benchmark("new_rows", device, [=](Tensors& tensors, std::int64_t number) {
    tensors.resize(1 + number % 100'000, 4096);
    return launch(tensors, number);
  });
  add_benchmark("new_variant_of_4", device, [=](Tensors& tensors, std::int64_t number) {
    tensors.resize(1 + number % 1000, 1024 << number % 4);
    return launch(tensors, number);
  });
  add_benchmark("dlpack", device, [executable](Tensors& tensors, std::int64_t) {
    std::array<DLTensor, 5> all;
    for (std::size_t at = 0; at < all.size(); ++at) {
      TensorView& tensor = tensors.all[at];
      static std::array<std::int64_t, 2> strides{4096, 1};
      const int rank = static_cast<int>(tensor.shape.size());
      all[at] = {std::bit_cast<void*>(tensor.address),
                 {kDLCUDA, 0},
                 rank,
                 {kDLBfloat, 16, 1},
                 tensor.shape.data(),
                 &strides[2 - rank],
                 0};
    }
    return executable.launch({all.data(), &all[1], &all[2]}, {&all[3], &all[4]});
  });
  add_benchmark("record_and_replay_16", device,
                [executable, graphs = GraphCache(device), sequence = std::make_shared<Sequence>()](Tensors& tensors,
                                                                                                   std::int64_t) {
                  const auto& [x, residual, weight, y, h] = tensors.all;
                  sequence->clear();
                  while (sequence->size() < 16) sequence->add(executable, {x, residual, weight}, {y, h}).value();
                  return graphs.launch(*sequence);
                });
}

}  // namespace
}  // namespace fuseplan

int main(int argc, char** argv) {
  using namespace fuseplan;
  benchmark::Initialize(&argc, argv);
  if (argc != 2) {
    fmt::print(stderr, "usage: launch examples/rows.fuse\n");
    return 2;
  }
  add_benchmarks(Executable(load_fusion(argv[1], "add_rms_norm").value(), Device::open().value()));
  benchmark::RunSpecifiedBenchmarks();
  benchmark::Shutdown();
}
