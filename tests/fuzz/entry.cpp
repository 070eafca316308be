#include <cstdint>
#include <filesystem>
#include <fstream>

#include "tests/fuzz/target.hpp"

namespace {

const waybill::fuzz::Target* selected_target = nullptr;

}  // namespace

// The first argument is the corpus: a directory named after the target, to which the seeds are added.
extern "C" int LLVMFuzzerInitialize(int* argc, char*** argv) {
  const std::filesystem::path corpus_directory = *argc > 1 ? (*argv)[1] : "";
  selected_target = &waybill::fuzz::get_targets().at(corpus_directory.filename());
  std::filesystem::create_directories(corpus_directory);
  for (int seed_number = 0; const auto& seed : selected_target->make_seeds())
    std::ofstream(corpus_directory / ("seed-" + std::to_string(++seed_number)), std::ios::binary) << seed;
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  selected_target->run({reinterpret_cast<const char*>(data), size});
  return 0;
}
