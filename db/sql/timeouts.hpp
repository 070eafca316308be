#pragma once

#include <chrono>

// Timeouts for PostgreSQL. A publish request must get a response within 15 s of the server freezing.
namespace waybill::db::timeouts {

// For each host of the connection string.
inline constexpr std::chrono::seconds connect{4};
// After this time without data, a second connection checks whether the statement is still executing.
inline constexpr std::chrono::seconds idle_before_probe{4};
// For the query on that second connection.
inline constexpr std::chrono::seconds probe{2};
// For the result of a statement that the server reports as finished.
inline constexpr std::chrono::seconds response_in_transit{1};
// Longer than the 8 s after which the server ends the open transaction of a frozen node.
inline constexpr std::chrono::seconds lock{10};
// One statement of a group commit, even on a server that is working on it.
inline constexpr std::chrono::seconds commit_statement{12};
// Any other statement, such as an admin's search.
inline constexpr std::chrono::minutes query{2};
// For a connection of a pool to become free.
inline constexpr std::chrono::seconds free_connection{6};
// An operation is retried only within this time of its first attempt, so that timeouts do not add up.
inline constexpr std::chrono::seconds retry_window{3};
// After a connection attempt timed out, calls fail at once for this long.
inline constexpr std::chrono::seconds fail_fast{2};
// For the commit that decides readiness.
inline constexpr std::chrono::seconds readiness{5};

}  // namespace waybill::db::timeouts
