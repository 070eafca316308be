#include "transports/curl/remote/listing.hpp"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "transports/curl/remote/ftp_replies.hpp"

namespace waybill::curl {
namespace {

std::vector<std::string> list_names(std::string_view names, std::string_view long_listing) {
  std::vector<std::string> result;
  for (const auto& file : parse_listing(names, long_listing).files) result.push_back(file.name);
  return result;
}

TEST(Listing, ParsesLongFormatsWithoutNameListing) {
  for (const auto* line :
       {"-rw-r--r--    1 1000     1000          120 Jan 08 12:00 my po.xml",
        "-rw-r--r-- 1 owner 120 Jan  8  2025 my po.xml", "-rw-r--r-- 1 0 0 120 8. Mär 12:00 my po.xml",
        "-rw-r--r-- 1 owner group 120 2027-01-08 12:00 my po.xml", "01-08-27  12:00PM        120 my po.xml",
        "+i1.2,m1799409600,r,s120,\tmy po.xml", "type=file;size=120; my po.xml",
        "lrwxrwxrwx 1 owner group 6 Jan 08 12:00 my po.xml -> target"}) {
    EXPECT_EQ(list_names("", line), std::vector<std::string>{"my po.xml"}) << line;
  }
}

TEST(Listing, OmitsDirectoriesAndTheirFiles) {
  EXPECT_EQ(list_names(
                "out/done\nout/po.xml\nout/done/old.xml\n",
                "total 8\ndrwxr-xr-x 2 a b 4096 Jan 08 12:00 done\n-rw-r--r-- 1 a b 1 Jan 08 12:00 po.xml\n"),
            std::vector<std::string>{"po.xml"});
}

TEST(Listing, ReportsUnparsedLine) {
  EXPECT_EQ(parse_listing("", "total 1\nPO.XML;1 2/3 8-JAN-2027\n").unparsed_line, "PO.XML;1 2/3 8-JAN-2027");
}

RC_GTEST_PROP(Listing, FindsAnyNameAndSizeInUnixFormat, (std::uint32_t size, bool has_name_listing)) {
  const auto name = "f" + *rc::gen::container<std::string>(rc::gen::elementOf(std::string("a1 :.-;=")));
  const auto line = "-rw-r--r-- 1 0 users " + std::to_string(size) + " Jan 08 12:00 " + name;
  const auto files = parse_listing(has_name_listing ? "/out/" + name : "", line).files;
  RC_ASSERT(files.size() == 1U);
  RC_ASSERT(files.front().name == name && files.front().size == size);
}

TEST(FtpReplies, OnlyInvalidCredentialsArePermanentLoginFailure) {
  EXPECT_FALSE(is_transient_reply("530 Login incorrect.", false));
  EXPECT_FALSE(is_transient_reply("530 Authentication failed.", false));
  EXPECT_TRUE(is_transient_reply("530 Login failed: too many connections", false));
  EXPECT_TRUE(is_transient_reply("530 Trop de connexions", false));
  EXPECT_FALSE(is_transient_reply("553 Could not create file.", true));
}

}  // namespace
}  // namespace waybill::curl
