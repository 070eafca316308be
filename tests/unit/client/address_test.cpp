#include "gateway/client/address.hpp"

#include <gtest/gtest.h>

namespace waybill::client {
namespace {

std::string expand_subject(std::string_view address, const Fields& fields) {
  const auto subject = resolve_subject(address, fields);
  return subject ? *subject : subject.error().message;
}

TEST(Address, ParsesSubjectAndListenerName) {
  const auto address = Address::parse("tibrv://ORDERS.*.>?cmname=erp").value();
  EXPECT_EQ(address.subject, "ORDERS.*.>");
  EXPECT_EQ(address.name, "erp");
  EXPECT_EQ(Address::parse("A.B?c").value().subject, "A.B?c");
  for (const auto* invalid_address :
       {"tibrv://A?daemon=tcp:7500", "tibrv://A?cmname=", "tibrv://A?cmname=a&cmname=b"}) {
    EXPECT_FALSE(Address::parse(invalid_address)) << invalid_address;
  }
}

TEST(Address, SubstitutesFieldPlaceholders) {
  EXPECT_EQ(expand_subject("tibrv://ORDERS.$Region$.X$n$$$?cmname=a", {{"region", "EU"}, {"n", "$n$"}}),
            "ORDERS.EU.X$n$$");
  EXPECT_EQ(expand_subject("PRICE.$US$", {}), "PRICE.$US$");
  EXPECT_TRUE(expand_subject("tibrv://A.$region$", {}).contains("needs the field \"region\""));
  EXPECT_TRUE(expand_subject("tibrv://A.$region", {}).contains("not closed"));
}

TEST(Address, RejectsFieldValuesThatAreNotOneSubjectElement) {
  for (const auto* value : {"EU.SECRET", "*", ">", "", "a b", "a\n"}) {
    EXPECT_FALSE(resolve_subject("tibrv://ORDERS.$region$", {{"region", value}})) << value;
  }
}

}  // namespace
}  // namespace waybill::client
