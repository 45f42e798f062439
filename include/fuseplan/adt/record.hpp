#pragma once

#include <boost/hana/accessors.hpp>
#include <boost/hana/concept/struct.hpp>
#include <boost/hana/define_struct.hpp>
#include <boost/hana/second.hpp>
#include <boost/hana/unpack.hpp>
#include <compare>
#include <fuseplan/adt/hash.hpp>
#include <tuple>

namespace fuseplan {

/// A struct whose fields are listed once, by BOOST_HANA_DEFINE_STRUCT. Equality, order and hash follow from them.
template <class T>
concept Record = boost::hana::Struct<T>::value;

/// A tuple of references to the fields of `record`, which may be const.
template <class T>
  requires Record<std::remove_const_t<T>>
auto fields(T& record) {
  return boost::hana::unpack(boost::hana::accessors<std::remove_const_t<T>>(),
                             [&](auto... field) { return std::tie(boost::hana::second(field)(record)...); });
}

template <Record T>
bool operator==(const T& a, const T& b) {
  return fields(a) == fields(b);
}

template <Record T>
std::strong_ordering operator<=>(const T& a, const T& b) {
  return fields(a) <=> fields(b);
}

template <Record T>
std::size_t hash_value(const T& record) {
  return std::apply([](const auto&... field) { return hash_combine(field...); }, fields(record));
}

}  // namespace fuseplan
