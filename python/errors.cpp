#include "python/errors.hpp"

#include <fuseplan/fusion.hpp>

namespace fuseplan::python {

nb::str to_str(std::string_view text) {
  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): the size is given.
  return nb::borrow<nb::str>(checked(PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "replace")));
}

void raise(const Error& error, nb::handle cause) {
  const bool is_input = error.kind == ErrorKind::input || error.kind == ErrorKind::usage;
  const nb::object errors = nb::module_::import_("fuseplan.errors");
  const nb::object exception = errors.attr(is_input ? "InputError" : "Error")(to_str(error.message));
  if (error.source && error.where.line != 0) {
    exception.attr("_place")(to_str(error.source->file), to_str(error.source->text), error.where.line,
                             error.where.column);
  }
  if (cause.is_valid()) exception.attr("__cause__") = cause;
  PyErr_SetObject(exception.type().ptr(), exception.ptr());
  throw nb::python_error();
}

}  // namespace fuseplan::python
