#pragma once

#include <string>
#include <vector>

namespace waybill {

// Builds an argv or envp array for execve(): pointers into `strings`, terminated by a null pointer.
inline std::vector<char*> make_argv(std::vector<std::string>& strings) {
  std::vector<char*> pointers(strings.size() + 1);
  for (std::size_t i = 0; i < strings.size(); ++i) pointers[i] = strings[i].data();
  return pointers;
}

}  // namespace waybill
