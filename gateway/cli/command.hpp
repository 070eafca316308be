#pragma once

#include <map>
#include <string>
#include <vector>

#include "gateway/base/result.hpp"

// Declarative command definitions. Only parser.cpp includes the command-line library, which is slow to
// compile.
namespace waybill::cli {

struct Option {
  // "--to", "-o,--output", or a positional such as "FILE". Arguments looks it up by the last name.
  std::string names;
  // The value's placeholder in the help. A non-positional option without one is a flag.
  std::string value_name;
  std::string help;
  bool required = false;
  bool is_repeatable = false;
};

// The values of each option, keyed by its last name. A flag that was given has one value.
using OptionValues = std::map<std::string, std::vector<std::string>, std::less<>>;

class Arguments;

struct Command {
  // "send", or "audit list" after a command "audit".
  std::string name;
  std::string help;
  std::vector<Option> options;
  // A returned error is printed, and the exit status is 1. Null if the command only groups subcommands.
  Status (*run)(const Arguments&) = nullptr;
};

using Commands = std::vector<Command>;

struct Invocation {
  // Null if the help, the version or a usage error was printed.
  const Command* command = nullptr;
  OptionValues values;
  int exit_status = 0;
};

// The `common_options` may appear before or after the command.
Invocation parse_command_line(const Commands& commands, const std::vector<Option>& common_options, int argc,
                              const char* const* argv);

}  // namespace waybill::cli
