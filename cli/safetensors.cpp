#include <fmt/format.h>

#include <algorithm>
#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>
#include <cstring>
#include <span>

#include "cli/tensor_files.hpp"

namespace fuseplan {
namespace {

namespace json = boost::json;

std::string code_of(DType dtype) {
  std::string code(show(dtype));
  std::ranges::transform(code, code.begin(),
                         [](char c) { return c >= 'a' && c <= 'z' ? static_cast<char>(c - 'a' + 'A') : c; });
  return code.starts_with("F8") ? code.insert(2, "_") : code;
}

std::optional<Extents> naturals(const json::value* list) {
  if (list == nullptr || !list->is_array()) return std::nullopt;
  Extents numbers;
  for (const json::value& item : list->get_array()) {
    if (!item.is_int64() || item.get_int64() < 0) return std::nullopt;
    numbers.push_back(item.get_int64());
  }
  return numbers;
}

Result<HostTensor> parse_entry(const json::value& value, std::string_view data) {
  const json::object* entry = value.if_object();
  const json::value* code = entry != nullptr ? entry->if_contains("dtype") : nullptr;
  if (code == nullptr || !code->is_string()) return input_error("it has no dtype");
  const auto shape = naturals(entry->if_contains("shape"));
  const auto span = naturals(entry->if_contains("data_offsets"));
  if (!shape || !span || span->size() != 2) return input_error("its shape or data_offsets are missing or malformed");
  const auto* type =
      std::ranges::find_if(dtype_table, [&](const DTypeInfo& row) { return code->get_string() == code_of(row.dtype); });
  if (type == dtype_table.end())
    return input_error("its type {} is not one that fuseplan has", std::string_view(code->get_string()));
  const auto [begin, end] = std::pair(span->front(), span->back());
  if (begin > end || end > std::ssize(data)) {
    return input_error("its data is bytes {} to {}, but the file holds {}; it may be cut short", begin, end,
                       data.size());
  }
  return tensor_from_bytes(type->dtype, *shape, data.substr(begin, end - begin));
}

}  // namespace

Result<HostTensor> tensor_from_bytes(DType dtype, Extents shape, std::string_view data) {
  BOOST_OUTCOME_TRY(const std::int64_t bytes, byte_size(dtype, shape));
  if (bytes != std::ssize(data)) {
    return input_error("{}[{}] takes {} bytes, but the file has {} for it", show(dtype), fmt::join(shape, ", "), bytes,
                       data.size());
  }
  BOOST_OUTCOME_TRY(HostTensor tensor, HostTensor::allocate(dtype, std::move(shape)));
  std::ranges::copy(std::as_bytes(std::span(data)), tensor.data.begin());
  // Kernels take a bool to be 0 or 1.
  for (std::size_t at = 0; dtype == DType::boolean && at < tensor.size(); ++at) tensor.set(at, tensor.at(at));
  return tensor;
}

Result<HostTensors> parse_safetensors(std::string_view file, const std::function<bool(std::string_view)>& wanted) {
  std::uint64_t length = 0;
  if (file.size() >= sizeof length) std::memcpy(&length, file.data(), sizeof length);
  if (length == 0 || length > file.size() - sizeof length) {
    return input_error("this is not a safetensors file, or it is cut short; give a .npy file as NAME=FILE");
  }
  json::error_code failure;
  const json::value header = json::parse(file.substr(sizeof length, length), failure);
  if (failure || !header.is_object()) return input_error("its safetensors header is not a JSON object");
  HostTensors tensors;
  for (const auto& [key, entry] : header.get_object()) {
    const std::string name(key);
    if (name == "__metadata__" || !wanted(name)) continue;
    Result<HostTensor> tensor = parse_entry(entry, file.substr(sizeof length + length));
    if (!tensor) return Error{fmt::format("tensor {}: {}", name, tensor.error().message), tensor.error().kind};
    tensors[name] = std::move(tensor).value();
  }
  return tensors;
}

std::string format_safetensors(const HostTensors& tensors) {
  // With the widest types first, every tensor is aligned to its elements.
  std::vector<const HostTensors::value_type*> order;
  for (const auto& named : tensors) order.push_back(&named);
  std::ranges::stable_sort(order, std::greater{}, [](const auto* named) { return info(named->second.dtype).bytes; });
  json::object header;
  std::size_t offset = 0;
  for (const auto* named : order) {
    const auto& [name, tensor] = *named;
    header[name] = {{"dtype", code_of(tensor.dtype)},
                    {"shape", json::array(tensor.shape.begin(), tensor.shape.end())},
                    {"data_offsets", {offset, offset + tensor.data.size()}}};
    offset += tensor.data.size();
  }
  std::string text = json::serialize(header);
  text.append(-text.size() % 8, ' ');
  const std::uint64_t length = text.size();
  text.insert(0, reinterpret_cast<const char*>(&length), sizeof length);
  text.reserve(text.size() + offset);
  for (const auto* named : order)
    text.append(reinterpret_cast<const char*>(named->second.data.data()), named->second.data.size());
  return text;
}

}  // namespace fuseplan
