#pragma once

#include "gateway/cli/command.hpp"

// Generates the man page and the shell completion scripts from the command definitions.
namespace waybill::cli {

std::string generate_man_page(const Commands& commands, const std::vector<Option>& common_options);
std::string generate_bash_completion(const Commands& commands, const std::vector<Option>& common_options);
std::string generate_zsh_completion(const Commands& commands, const std::vector<Option>& common_options);

inline bool is_positional(const Option& option) { return !option.names.starts_with('-'); }

}  // namespace waybill::cli
