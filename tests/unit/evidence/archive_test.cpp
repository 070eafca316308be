#include "protocols/evidence/archive.hpp"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "tests/unit/support/chunked_source.hpp"
#include "tests/unit/support/result_helpers.hpp"
#include "tests/unit/support/temp_directory.hpp"
#include "transports/files/payload_store.hpp"

namespace waybill::evidence {
namespace {

RC_GTEST_PROP(Archive, HasDeclaredSizeAndRoundTrips, ()) {
  const auto sizes =
      *rc::gen::resize(8, rc::gen::container<std::vector<int>>(rc::gen::element(0, 1, 511, 512, 513, 5000)));
  std::vector<ArchiveMember> members;
  for (const int size : sizes) {
    const auto number = std::to_string(members.size());
    members.push_back({"request/" + number, Stream::of(std::string(size, number.front()))});
  }
  const auto tar = write_tar("evidence", members, Time());
  const auto bytes = read_all(*tar.open(), SIZE_MAX).value();
  RC_ASSERT(bytes.size() == tar.size);

  const testing::TempDirectory temp_directory;
  const auto store = files::open_payload_store(temp_directory.path).value();
  ChunkedSource source(bytes, *rc::gen::element(7, 512, 100'000));
  const auto files = read_tar(source, *store).value();
  RC_ASSERT(files.size() == members.size());
  for (const auto& [name, content] : members)
    RC_ASSERT(files.at(name).read(SIZE_MAX).value() == read_all(*content.open(), SIZE_MAX).value());
}

TEST(Archive, LargeMemberUsesOneHeaderAndReportsTruncation) {
  const Stream large_stream{std::uint64_t{12} << 30U,
                            [] { return std::make_unique<ViewSource>("the start"); }};
  const auto source = write_tar("evidence", {{"document", large_stream}}, Time()).open();
  EXPECT_EQ(source->next().value().size(), 512U);
  EXPECT_EQ(source->next().value(), "the start");
  EXPECT_TRUE(is_failure(source->next(), Code::storage, "shorter"));
}

}  // namespace
}  // namespace waybill::evidence
