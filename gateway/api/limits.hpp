#pragma once

#include <chrono>
#include <cstddef>

// The limits of the private API.
namespace waybill::api::bounds {

// A working day.
inline constexpr std::chrono::hours session_lifetime{12};
// How long a node caches a token or session, and so the maximum delay of a revocation.
inline constexpr std::chrono::seconds credential_cache_ttl{1};

// Limits on failed sign-ins. The limit per user is the higher one, so that one address cannot lock a user
// out.
inline constexpr std::chrono::minutes sign_in_window{5};
inline constexpr int max_sign_ins_per_user_and_address = 5;
inline constexpr int max_sign_ins_per_user_or_address = 50;
// Each queued check blocks one of the private port's threads.
inline constexpr int max_queued_password_checks = 16;

// The minimum resists rate-limited guessing; the maximum allows any passphrase.
inline constexpr std::size_t min_password_bytes = 12;
inline constexpr std::size_t max_password_bytes = 1024;
// Each subject is matched on every request.
inline constexpr std::size_t max_token_subjects = 100;

// Bounds the memory of one response.
inline constexpr int max_page_size = 1000;
// These bound the row size of the admin log and of the revision list.
inline constexpr std::size_t max_admin_detail_bytes = 4096;
inline constexpr std::size_t max_revision_changes = 200;

}  // namespace waybill::api::bounds
