#pragma once

#include "gateway/engine/state_machine/transition.hpp"
#include "protocols/mail/delivery_report.hpp"

namespace waybill::engine::state_machine {

// Applies a mail server's delivery status notification to the conversation's outbound document.
void handle_bounce(Transition& transition, const mail::Bounce& bounce);

}  // namespace waybill::engine::state_machine
