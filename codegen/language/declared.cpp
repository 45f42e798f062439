#include "codegen/language/declared.hpp"

#include "codegen/language/syntax.hpp"

namespace fuseplan {

DeclaredParameters declared_parameters(const Module& module, std::string_view fusion) {
  const syntax::File& file = module.file();
  DeclaredParameters declared;
  for (const syntax::Function& function : file.functions) {
    if (function.name != fusion) continue;
    for (const syntax::Parameter& parameter : function.parameters) {
      const auto* shaped =
          parameter.annotation ? std::get_if<syntax::Postfix>(&file[*parameter.annotation].form) : nullptr;
      const auto* type = shaped != nullptr ? std::get_if<syntax::Name>(&file[shaped->base].form) : nullptr;
      declared.emplace(parameter.name, type != nullptr ? dtype_named(type->text) : std::nullopt);
    }
  }
  return declared;
}

}  // namespace fuseplan
