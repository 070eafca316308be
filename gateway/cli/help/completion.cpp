#include <fmt/core.h>

#include "gateway/base/strings.hpp"
#include "gateway/cli/help/generators.hpp"

namespace waybill::cli {
namespace {

// Both scripts call the generated lookup function with the command typed so far. It fails for an unknown
// command.
constexpr std::string_view bash_script = R"(
_waybill() {
  local current=${COMP_WORDS[COMP_CWORD]} command='' due='' word below switches valued paths
  _waybill_facts ''
  for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
    if [[ $due ]]; then
      [[ $word == = ]] || due=
    elif [[ " $valued " == *" $word "* ]]; then
      due=$word
    elif [[ $word ]] && _waybill_facts "${command:+$command }$word"; then
      command=${command:+$command }$word
    fi
  done
  COMPREPLY=()
  if [[ ! $due && $current == -* ]]; then
    mapfile -t COMPREPLY < <(compgen -W "$switches" -- "$current")
  elif [[ ! $due && $below ]]; then
    mapfile -t COMPREPLY < <(compgen -W "$below" -- "$current")
  elif [[ " $paths " == *" ${due:-positional} "* ]]; then
    compopt -o default
  fi
}
complete -F _waybill waybill
)";

constexpr std::string_view zsh_script = R"(
local command='' due='' word valued paths
local -a below switches
_waybill_facts ''
for word in "${(@)words[2,CURRENT-1]}"; do
  if [[ -n $due ]]; then
    due=
  elif [[ " $valued " == *" $word "* ]]; then
    due=$word
  elif [[ -n $word ]] && _waybill_facts "${command:+$command }$word"; then
    command=${command:+$command }$word
  fi
done
if [[ -z $due && $PREFIX == -* ]]; then
  _describe option switches
elif [[ -z $due && -n $below ]]; then
  _describe command below
elif [[ " $paths " == *" ${due:-positional} "* ]]; then
  _files
fi
)";

struct CompletionCandidate {
  std::string word;
  std::string help;
};

std::string quote_for_shell(std::string_view text) {
  std::string quoted_text = "'";
  for (const char c : text) quoted_text += c == '\'' ? "'\\''" : std::string(1, c);
  return quoted_text + '\'';
}

std::string format_bash_candidates(const std::vector<CompletionCandidate>& candidates) {
  std::vector<std::string> words;
  words.reserve(candidates.size());
  for (const auto& candidate : candidates) words.push_back(candidate.word);
  return quote_for_shell(join(words, " "));
}

std::string format_zsh_candidates(const std::vector<CompletionCandidate>& candidates) {
  std::string list = "(";
  for (const auto& candidate : candidates)
    list += "\n        " + quote_for_shell(candidate.word + ':' + candidate.help);
  return list + ')';
}

using CandidateFormatter = std::string (*)(const std::vector<CompletionCandidate>&);

std::string format_case_branch(const Command& command, const Commands& commands, std::vector<Option> options,
                               CandidateFormatter format_candidates) {
  std::vector<CompletionCandidate> subcommands;
  const auto prefix = command.name.empty() ? "" : command.name + ' ';
  for (const auto& other : commands) {
    if (other.name.starts_with(prefix) && other.name.find(' ', prefix.size()) == std::string::npos)
      subcommands.push_back({other.name.substr(prefix.size()), other.help});
  }
  options.insert(options.end(), command.options.begin(), command.options.end());
  std::vector<CompletionCandidate> option_names{{"--help", "Print the options"}};
  std::vector<std::string> value_options;
  std::vector<std::string> path_options;
  for (const auto& option : options) {
    const auto& value_name = is_positional(option) ? option.names : option.value_name;
    for (const auto name : split(option.names, ',')) {
      if (value_name == "FILE" || value_name == "DIR")
        path_options.emplace_back(is_positional(option) ? "positional" : name);
      if (!is_positional(option)) option_names.push_back({std::string(name), option.help});
      if (!is_positional(option) && !option.value_name.empty()) value_options.emplace_back(name);
    }
  }
  return fmt::format("    {})\n      below={}\n      switches={}\n      valued={} paths={} ;;\n",
                     quote_for_shell(command.name), format_candidates(subcommands),
                     format_candidates(option_names), quote_for_shell(join(value_options, " ")),
                     quote_for_shell(join(path_options, " ")));
}

std::string generate_lookup_function(const Commands& commands, const std::vector<Option>& common_options,
                                     CandidateFormatter format_candidates) {
  auto function = "_waybill_facts() {\n  case $1 in\n" +
                  format_case_branch({.options = {{"--version", "", "Print the version"}}}, commands,
                                     common_options, format_candidates);
  for (const auto& command : commands)
    function += format_case_branch(command, commands, common_options, format_candidates);
  return function + "    *) return 1 ;;\n  esac\n}\n";
}

}  // namespace

std::string generate_bash_completion(const Commands& commands, const std::vector<Option>& common_options) {
  return "# shellcheck shell=bash\n" +
         generate_lookup_function(commands, common_options, format_bash_candidates) +
         std::string(bash_script);
}

std::string generate_zsh_completion(const Commands& commands, const std::vector<Option>& common_options) {
  return "#compdef waybill\n" + generate_lookup_function(commands, common_options, format_zsh_candidates) +
         std::string(zsh_script);
}

}  // namespace waybill::cli
