#include "codegen/plan/arguments.hpp"

#include <fuseplan/target.hpp>
#include <random>
#include <unordered_set>

#include "codegen/portable/layouts.hpp"
#include "tests/fusions.hpp"

namespace fuseplan {
namespace {

struct Intermediate {
  std::string name;
};
std::string show(const Intermediate& value) { return "the intermediate value " + value.name; }

using Wider = std::variant<Intermediate, NumberKernelArgId, OutTensorDataPtrKernelArgId, InTensorDataPtrKernelArgId,
                           DimExprKernelArgId>;

/// Ids of which each differs from another in one field or in its alternative alone.
std::vector<KernelArgId> neighbouring_ids() {
  std::vector<KernelArgId> ids;
  for (const char* name : {"x", "y"}) {
    for (const DType dtype : {DType::i32, DType::i64}) {
      ids.push_back({InTensorDataPtrKernelArgId{name, dtype}});
      ids.push_back({OutTensorDataPtrKernelArgId{name, dtype}});
      ids.push_back({NumberKernelArgId{NumberExpr(dtype, {NumberParameter{name}})}});
      ids.push_back({NumberKernelArgId{NumberExpr(dtype, {DivisorMagic{DimExpr::size(name), MagicPart::shift}})}});
      ids.push_back({NumberKernelArgId{NumberExpr(dtype, {DivisorMagic{DimExpr::size(name), MagicPart::multiplier}})}});
      for (const int step : {0, 1, 2}) {
        ids.push_back({DimExprKernelArgId{DimExpr::size(name) + step, dtype}});
        ids.push_back({DimExprKernelArgId{DimExpr::size(name) * (step + 2), dtype}});
      }
    }
  }
  for (const double zero : {0.0, -0.0})
    ids.push_back({NumberKernelArgId{NumberExpr::literal(Scalar::of(zero), DType::f32)}});
  return ids;
}

struct Settled {
  explicit Settled(const TensorView& tensor)
      : numbers(1 + 2 * tensor.shape.size(), static_cast<std::int64_t>(tensor.address)),
        strided{numbers.data(), static_cast<int>(tensor.shape.size()), info(tensor.dtype).bytes} {
    std::ranges::copy(tensor.shape, strided.sizes());
    fault = settle_layout(strided, tensor.strides.data(), true, reach);
  }

  std::vector<std::int64_t> numbers;
  portable::Strided strided;
  portable::Reach reach;
  const char* fault = nullptr;
};

std::set<std::int64_t> bytes_of(const TensorView& tensor, std::int64_t& count) {
  std::vector<std::int64_t> places{static_cast<std::int64_t>(tensor.address)};
  for (std::size_t axis = 0; axis <= tensor.shape.size(); ++axis) {
    const bool within = axis == tensor.shape.size();
    const std::int64_t size = info(tensor.dtype).bytes;
    std::vector<std::int64_t> more;
    for (const std::int64_t place : places) {
      for (std::int64_t at = 0; at < (within ? size : tensor.shape[axis]); ++at)
        more.push_back(place + at * (within ? 1 : size * tensor.strides[axis]));
    }
    places = more;
  }
  count = std::ssize(places);
  return {places.begin(), places.end()};
}

}  // namespace

TEST_CASE("equal ids hash equally, and changing any one field changes the hash") {
  const std::vector<KernelArgId> ids = neighbouring_ids();
  const std::vector<KernelArgId> again = neighbouring_ids();
  const std::hash<KernelArgId> hash;
  for (std::size_t a = 0; a < ids.size(); ++a) {
    for (std::size_t b = 0; b < ids.size(); ++b) {
      REQUIRE((ids[a] == again[b]) == (a == b));
      REQUIRE((hash(ids[a]) == hash(again[b])) == (a == b));
    }
  }
}

TEST_CASE("changing any one field of a target changes its hash") {
  const std::hash<Target> hash;
  const Target original = testing::target_of();
  CHECK(hash(original) == hash(testing::target_of()));
  Target changed = original;
  std::unordered_set<std::size_t> seen{hash(original)};
  const auto try_field = [&](std::int32_t& field) {
    ++field;
    CHECK(changed != original);
    CHECK(seen.insert(hash(changed)).second);
    --field;
  };
  std::apply([&](auto&... field) { (try_field(field), ...); }, fields(changed));
  CHECK(seen.size() == 8);
  CHECK(target_named("sm_61").error().message.starts_with("unknown architecture 'sm_61'; choose one of sm_75, sm_80"));
}

TEST_CASE("an id goes to a wider variant and back, and anything else is a type error that names it") {
  for (const KernelArgId& id : neighbouring_ids()) REQUIRE(KernelArgId::cast_from(id.cast_to<Wider>()).value() == id);
  CHECK(KernelArgId::cast_from(Wider{Intermediate{"h"}}).error().message ==
        "type error: a kernel argument is a size, an input pointer, an output pointer or a number, but got the "
        "intermediate value h");
}

TEST_CASE("the argument planner passes each id once, in a stable order with no padding") {
  const LaunchScope scope{{"H", "eps"}, {"x", "y"}, {"y"}};
  ArgumentPlanner planner(scope);
  const auto request = [&](const KernelArgId::Variant& id, const char* name) {
    return planner.request({id}, [&] { return name; });
  };
  const DimExpr h = DimExpr::size("H");
  CHECK(request(DimExprKernelArgId{2 * h, DType::i32}, "twice").value() == "twice");
  CHECK(request(OutTensorDataPtrKernelArgId{"y", DType::f32}, "y").value() == "y");
  CHECK(request(NumberKernelArgId{NumberExpr(DType::f64, {NumberParameter{"eps"}})}, "eps").value() == "eps");
  CHECK(request(InTensorDataPtrKernelArgId{"x", DType::f32}, "x").value() == "x");
  CHECK(request(DimExprKernelArgId{h + h, DType::i32}, "another").value() == "twice");

  CHECK(request(DimExprKernelArgId{DimExpr::size("M"), DType::i32}, "M").error().message ==
        "the kernel argument 'M' can't be computed at launch: M is not a bound symbol");
  CHECK(request(OutTensorDataPtrKernelArgId{"x", DType::f32}, "x")
            .error()
            .message.ends_with("x is not a written tensor"));

  std::string layout;
  for (const KernelArgument& argument : planner.signature().arguments)
    layout += fmt::format("{}@{} ", argument.name, argument.offset);
  CHECK(layout == "x@0 y@8 eps@16 twice@24 ");
  CHECK(planner.signature().bytes == 28);
}

TEST_CASE("overlap is found exactly, for any strides") {
  int overlapping = 0;
  for (unsigned seed = 0; seed < 3000; ++seed) {
    std::mt19937 random(seed);
    const auto draw = [&] {
      TensorView tensor{1000 + 4 * (random() % 12), random() % 2 == 0 ? DType::f32 : DType::u8};
      for (unsigned rank = random() % 4; rank > 0; --rank) {
        tensor.shape.push_back(static_cast<std::int64_t>(random() % 4));
        tensor.strides.push_back(static_cast<std::int64_t>(random() % 17) - 8);
      }
      return tensor;
    };
    const TensorView a = draw();
    const TensorView b = draw();
    std::int64_t count = 0;
    const std::set<std::int64_t> theirs = bytes_of(b, count);
    const std::set<std::int64_t> ours = bytes_of(a, count);
    const bool meet = std::ranges::any_of(ours, [&](std::int64_t place) { return theirs.contains(place); });
    Settled first(a);
    Settled second(b);
    REQUIRE_MESSAGE(overlap(first.strided, first.reach, second.strided, second.reach) == meet, "seed ", seed);
    REQUIRE_MESSAGE((first.fault != nullptr) == (std::ssize(ours) < count), "seed ", seed);
    overlapping += meet ? 1 : 0;
  }
  CHECK(overlapping > 100);
}

}  // namespace fuseplan
