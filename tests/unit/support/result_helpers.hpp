#pragma once

#include <gtest/gtest.h>

#include "gateway/base/result.hpp"

namespace waybill {

// GoogleTest predicates for Result.
template <typename T>
::testing::AssertionResult is_success(const Result<T>& result) {
  return result ? ::testing::AssertionSuccess() : ::testing::AssertionFailure() << result.error().message;
}

template <typename T>
::testing::AssertionResult is_failure(const Result<T>& result, Code code,
                                      std::string_view expected_text = "") {
  if (result) return ::testing::AssertionFailure() << "it succeeded";
  const auto& error = result.error();
  if (error.code == code && error.message.contains(expected_text)) return ::testing::AssertionSuccess();
  return ::testing::AssertionFailure() << static_cast<int>(error.code) << ": " << error.message;
}

}  // namespace waybill
