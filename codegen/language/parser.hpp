#pragma once

#include <algorithm>

#include "codegen/language/lexer.hpp"
#include "codegen/language/syntax.hpp"

namespace fuseplan::syntax {

/// Recursive descent over Python's grammar. After its first error it sees only the end of the file, so every rule
/// finishes by itself and none has to pass the error up.
class Parser {
 public:
  Parser(std::vector<Token> tokens, File& file) : tokens_(std::move(tokens)), file_(file) {}

  /// Fills the file.
  [[nodiscard]] Result<void> run() &&;

 private:
  // Tokens and statements: parse_statement.cpp.
  [[nodiscard]] const Token& peek(std::size_t ahead = 0) const {
    return tokens_[std::min(next_ + ahead, tokens_.size() - 1)];
  }
  [[nodiscard]] bool at(std::string_view text, std::size_t ahead = 0) const {
    const Token& token = peek(ahead);
    const bool is_fixed = token.kind == TokenKind::punctuation || token.kind == TokenKind::keyword;
    return is_fixed && token.text[0] == text[0] && token.text == text;
  }
  [[nodiscard]] bool at(TokenKind kind) const { return peek().kind == kind; }
  const Token& take();
  bool accept(std::string_view text);
  void consume(std::string_view text);
  std::string_view name();
  void fail(Location where, std::string message);
  void fail_expecting(std::string_view wanted);

  void top_level_statement();
  void function();
  std::vector<Parameter> parameters();
  Block block();
  void statement(Block& into);
  void simple_statements(Block& into);
  Statement simple_statement();
  Statement loop();
  Statement branches();
  void check_target(ExprId target);
  void check_returns(const Block& block, bool may_end_in_one);

  // parse_expression.cpp
  [[nodiscard]] bool at_expression() const;
  ExprId add(ExprForm form, Location where);
  ExprId nested(ExprId (Parser::*rule)());
  ExprId comma_list(ExprId (Parser::*rule)());
  ExprId item();
  ExprId loop_target();
  ExprId expression();
  ExprId logical(bool is_and);
  ExprId negation();
  ExprId comparison();
  ExprId arithmetic(int least_precedence);
  ExprId unary();
  ExprId postfix();
  Call call(std::string_view method);
  ExprId subscript_item();
  ExprId atom();
  ExprId bracketed(bool is_list);
  ExprId number(bool negated);
  std::optional<Comparison::Step> relation();
  /// The operator that `symbol` spells, as in `symbol=`.
  std::optional<Op> arithmetic_operator(std::string_view symbol);

  std::vector<Token> tokens_;
  File& file_;
  std::size_t next_ = 0;
  int depth_ = 0;
  std::optional<Error> error_;
};

}  // namespace fuseplan::syntax
