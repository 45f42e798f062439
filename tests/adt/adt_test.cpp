#include <doctest/doctest.h>

#include <fuseplan/adt/match.hpp>
#include <fuseplan/adt/record.hpp>
#include <fuseplan/adt/result.hpp>

namespace fuseplan {

struct Point {
  BOOST_HANA_DEFINE_STRUCT(Point, (int, x), (int, y));
};

namespace {

Result<int> half(int n) {
  if (n % 2 != 0) return input_error("{} is odd", n);
  return n / 2;
}

Result<int> quarter(int n) {
  BOOST_OUTCOME_TRY(const int once, half(n));
  return half(once);
}

}  // namespace

TEST_CASE("records compare and hash field by field") {
  CHECK(Point{1, 2} == Point{1, 2});
  CHECK(Point{1, 2} < Point{1, 3});
  CHECK(Point{1, 9} < Point{2, 0});
  CHECK(hash_value(Point{1, 2}) == hash_value(Point{1, 2}));
  CHECK(hash_value(Point{1, 2}) != hash_value(Point{2, 1}));
}

TEST_CASE("a combined hash depends on the order of its parts") { CHECK(hash_combine(1, 2) != hash_combine(2, 1)); }

TEST_CASE("match calls the arm of the alternative that is held") {
  const auto name = [](const std::variant<int, Point>& value) {
    return match(value, [](int) { return 'i'; }, [](const Point&) { return 'p'; });
  };
  CHECK(name(3) == 'i');
  CHECK(name(Point{}) == 'p');
}

TEST_CASE("a failure passes up with its words and kind") {
  CHECK(quarter(12).value() == 3);
  CHECK(quarter(6).error().message == "3 is odd");
  CHECK(quarter(6).error().kind == ErrorKind::input);
}

TEST_CASE("an error keeps the first place that it is given") {
  const Error error = input_error("bad").at({.line = 2, .column = 5}).at({.line = 9, .column = 1});
  CHECK(error.where.line == 2);
  CHECK(error.where.column == 5);
}

}  // namespace fuseplan
