#include "gateway/client/ledger.hpp"

#include <gtest/gtest.h>

#include <deque>
#include <fstream>
#include <random>
#include <thread>

#include "gateway/base/id.hpp"
#include "gateway/client/limits.hpp"

namespace waybill::client {
namespace {

using StringList = std::vector<std::string>;

class LedgerFile : public testing::Test {
 protected:
  LedgerFile() { std::filesystem::create_directory(temp_directory); }
  ~LedgerFile() override { std::filesystem::remove_all(temp_directory); }

  std::unique_ptr<Ledger> open() const { return Ledger::open(options).value(); }
  std::string read_ledger_file() const {
    return Message{.payload = file_payload(options.ledger).value()}.read().value();
  }
  void overwrite_ledger_file(const std::string& content) const {
    std::ofstream(options.ledger, std::ios::binary) << content;
  }

  static Message make_message(const std::string& payload) {
    return {"A.B", {{"k", "v"}}, Stream::of(payload)};
  }

  static StringList claim_all(Ledger& ledger) {
    StringList payloads;
    for (auto remaining_count = ledger.get_pending_count(); remaining_count > 0; --remaining_count) {
      payloads.push_back(ledger.read(ledger.claim({}).value()).value().read().value());
    }
    return payloads;
  }

  const std::filesystem::path temp_directory =
      std::filesystem::temp_directory_path() / ("waybill-" + Id::make().text());
  SenderOptions options{.ledger = temp_directory / "ledger", .sync = false};
};

TEST_F(LedgerFile, TruncatedTailLosesOnlyTheIncompleteRecord) {
  ASSERT_TRUE(open()->add(make_message("first")));
  const auto first_end = read_ledger_file().size();
  ASSERT_TRUE(open()->add(make_message("second")));
  const auto file_content = read_ledger_file();
  for (auto size = first_end; size < file_content.size(); ++size) {
    for (const auto& padding : {std::string(), std::string(200, '\0')}) {
      overwrite_ledger_file(file_content.substr(0, size) + padding);
      ASSERT_TRUE(open()->add(make_message("third")));
      ASSERT_EQ(claim_all(*open()), (StringList{"first", "third"})) << size;
    }
  }
}

TEST_F(LedgerFile, CorruptRecordBeforeTailIsReportedAndNotModified) {
  ASSERT_TRUE(open()->add(make_message("first")));
  const auto first_end = read_ledger_file().size();
  ASSERT_TRUE(open()->add(make_message("second")));
  const auto file_content = read_ledger_file();
  for (auto offset = ledger_file_header.size(); offset < first_end; ++offset) {
    auto damaged = file_content;
    damaged[offset] ^= 1;
    overwrite_ledger_file(damaged);
    const auto ledger = Ledger::open(options);
    ASSERT_TRUE(!ledger && ledger.error().message.contains("damaged at byte 17")) << offset;
    ASSERT_EQ(read_ledger_file(), damaged);
  }
}

TEST_F(LedgerFile, ForeignFileIsRejectedAndNotModified) {
  overwrite_ledger_file("orders");
  EXPECT_FALSE(Ledger::open(options));
  EXPECT_EQ(read_ledger_file(), "orders");
}

TEST_F(LedgerFile, LockAppliesThroughSymlinkAfterCompaction) {
  const auto ledger = open();
  ASSERT_TRUE(ledger->add(make_message(std::string(limits::min_ledger_garbage_bytes, 'x'))));
  ledger->settle(ledger->claim({}).value());
  EXPECT_EQ(read_ledger_file(), ledger_file_header);
  std::filesystem::create_symlink(options.ledger, temp_directory / "alias");
  EXPECT_EQ(Ledger::open({.ledger = temp_directory / "alias"}).error().code, Code::conflict);
}

TEST_F(LedgerFile, FailedPayloadReadLeavesNoRecord) {
  auto truncated_message = make_message(std::string(3 * limits::chunk_bytes, 'x'));
  ++truncated_message.payload.size;
  {
    const auto ledger = open();
    EXPECT_FALSE(ledger->add(truncated_message));
    EXPECT_TRUE(ledger->add(make_message("good")));
  }
  EXPECT_EQ(claim_all(*open()), StringList{"good"});
}

TEST_F(LedgerFile, RejectionsPersistUntilRetriedOrDiscarded) {
  auto ledger = open();
  for (const auto* text : {"again", "gone", "kept"}) {
    ASSERT_TRUE(ledger->add(make_message(text)));
    ledger->refuse(ledger->claim({}).value(), {Code::no_listener, text});
  }
  EXPECT_TRUE(ledger->requeue(1) && ledger->discard(2));
  EXPECT_FALSE(ledger->discard(1));
  ledger.reset();
  ledger = open();
  EXPECT_EQ(claim_all(*ledger), StringList{"again"});
  EXPECT_EQ(ledger->get_refusals().size(), 1);
  EXPECT_EQ(ledger->get_refusals().at(3).code, Code::no_listener);
}

TEST_F(LedgerFile, MatchesQueueModelAndBoundsFileSize) {
  std::mt19937 random(4130);  // NOLINT(cert-msc32-c,cert-msc51-cpp): the same history on every run
  std::deque<std::string> expected;
  std::size_t rejected_count = 0;
  auto ledger = open();
  for (int step = 0; step < 600; ++step) {
    const auto choice = random() % 100;
    if (choice < 4) {
      ledger.reset();
      ledger = open();
    } else if (choice < 50 || expected.empty()) {
      expected.push_back(std::to_string(step) + std::string(random() % 100'000, 'x'));
      ASSERT_TRUE(ledger->add(make_message(expected.back())));
    } else {
      const auto number = ledger->claim({}).value();
      ASSERT_EQ(ledger->read(number).value().read(), expected.front());
      expected.pop_front();
      rejected_count += choice < 52;
      choice < 52 ? ledger->refuse(number, {Code::conflict, "no"}) : ledger->settle(number);
    }
    ASSERT_EQ(ledger->get_pending_count(), expected.size());
    ASSERT_EQ(ledger->get_refusals().size(), rejected_count);
  }
  EXPECT_LT(read_ledger_file().size(), 2 * limits::min_ledger_garbage_bytes);
}

TEST_F(LedgerFile, ConcurrentSyncedAppendsLoseNoMessage) {
  options.sync = true;
  {
    const auto ledger = open();
    std::vector<std::jthread> threads(8);
    for (auto& thread : threads) {
      thread = std::jthread([&] {
        for (int i = 0; i < 20; ++i) EXPECT_TRUE(ledger->add(make_message("m")));
      });
    }
  }
  EXPECT_EQ(claim_all(*open()), StringList(160, "m"));
}

TEST_F(LedgerFile, InMemoryLedgerEnforcesCapacity) {
  const auto ledger = Ledger::open({.capacity_bytes = 1500}).value();
  const auto large_message = make_message(std::string(1000, 'x'));
  EXPECT_TRUE(ledger->add(large_message));
  EXPECT_EQ(ledger->add(large_message).error().code, Code::backlog_full);
  ledger->settle(ledger->claim({}).value());
  EXPECT_TRUE(ledger->add(large_message));
}

}  // namespace
}  // namespace waybill::client
