#pragma once

#include <string>
#include <vector>

namespace fuseplan {

/// The command line, as it was typed.
struct Options {
  std::string command;
  std::string action;  ///< Of `cache`.
  std::string file;
  std::vector<std::string> words;  ///< All that follows the command but for `file`, to repeat it with.
  std::string fusion;
  std::string arch;
  std::vector<std::string> dims;
  std::vector<std::string> like;
  bool general = false;
  bool no_cache = false;

  bool json = false;
  std::string form = "cuda";
  std::string stage;
  std::string output;
  std::vector<std::string> inputs;
  std::string device = "auto";
  bool check = false;
};

/// Does what `options` say, reports any failure, and gives the exit status.
[[nodiscard]] int run_command(const Options& options);

}  // namespace fuseplan
