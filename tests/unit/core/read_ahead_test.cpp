#include "gateway/base/read_ahead.hpp"

#include <gtest/gtest.h>

namespace waybill {
namespace {

constexpr std::size_t test_chunk_bytes = 100'003;

class ChunkSource final : public Source {
 public:
  ChunkSource(int chunk_count, bool fails_at_end)
      : remaining_count_(chunk_count), fails_at_end_(fails_at_end) {}

  Result<std::string_view> next() override {
    if (remaining_count_ == 0 && fails_at_end_) return fail(Code::truncated, "cut off");
    chunk_.assign(remaining_count_ == 0 ? 0 : test_chunk_bytes, static_cast<char>(remaining_count_));
    remaining_count_ = std::max(remaining_count_ - 1, 0);
    return chunk_;
  }

 private:
  int remaining_count_;
  bool fails_at_end_;
  std::string chunk_;
};

TEST(ReadAheadSource, PreservesBytesAndFinalStatusAtAnySize) {
  for (const int chunk_count : {0, 1, 41, 42, 43, 48, 120}) {
    for (const bool fails_at_end : {false, true}) {
      ChunkSource direct_source(chunk_count, fails_at_end);
      ReadAheadSource read_ahead_source(std::make_unique<ChunkSource>(chunk_count, fails_at_end));
      StringSink expected;
      StringSink actual;
      EXPECT_EQ(copy(read_ahead_source, actual).has_value(), copy(direct_source, expected).has_value());
      EXPECT_TRUE(actual.text == expected.text) << chunk_count;
      EXPECT_EQ(read_ahead_source.next().value_or("failed"), fails_at_end ? "failed" : "");
    }
  }
}

TEST(ReadAheadSource, BoundsPrefetchAndCanBeDestroyedEarly) {
  ChunkSource source(1000, false);
  EXPECT_FALSE(read_all(*std::make_unique<ReadAheadSource>(source), 60 * test_chunk_bytes));
  EXPECT_GT(read_all(source, 1000 * test_chunk_bytes)->size(), 900 * test_chunk_bytes);
}

}  // namespace
}  // namespace waybill
