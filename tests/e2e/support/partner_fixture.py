"""Configures one partner on a gateway, and sends and receives its documents."""

from .environment import new_id, wait_until
from .trading import make_agreement, make_config


class PartnerFixture:
    """Each instance has a unique partner name, which isolates tests that share a gateway."""

    def __init__(self, gateway):
        self.gateway, self.inbox, self.partner = gateway, gateway.inbox, new_id("partner")

    def apply_agreement(self, send=None, receive=(), host=None, partner=None, check=True, **extra):
        entry = make_agreement("acme", self.partner, send, receive=list(receive), **extra)
        config = make_config(entry)
        config["hosts"]["acme"].update(host or {})
        config["partners"][self.partner].update(partner or {})
        return self.gateway.apply(config, check=check)

    def send(self, body, **fields):
        return self.gateway.send(body, self.partner, **fields)

    def wait_for_outcome(self, sent):
        return self.inbox.wait("INITIATOR.RESPONSE", sent["transactionID"])

    def deliver(self, body, **fields):
        """Returns the conversation, completed."""
        return self.gateway.wait_for_state(self.send(body, **fields), "completed")

    def send_expecting_failure(self, body=b"x", **fields):
        outcome = self.wait_for_outcome(self.send(body, **fields)).fields
        return int(outcome["statusCode"]), outcome["statusMsg"]

    def list_event_details(self, conversation, kind):
        return [e["detail"] for e in self.gateway.get_conversation(conversation)["events"] if e["kind"] == kind]

    def wait_for_failed_attempt(self, sent):
        return wait_until(lambda: self.list_event_details(sent, "attempt-failed"), "a failed attempt")[0]

    def wait_for_messages(self, count=0):
        """Waits for at least `count` messages from the partner, and returns all of them."""
        def has_expected_count():
            return len(self.inbox.all("RESPONDER.REQUEST", fromTp=self.partner)) >= count
        wait_until(has_expected_count, f"{count} documents")
        return self.inbox.all("RESPONDER.REQUEST", fromTp=self.partner)

    def wait_for_files(self, count=0):
        return sorted((m.fields.get("fileName", ""), m.payload) for m in self.wait_for_messages(count))

    def list_errors(self, text=""):
        return [m.fields for m in self.inbox.all("ERROR")
                if text in m.fields["statusMsg"] and m.fields.get("fromTp", self.partner) == self.partner]

    def wait_for_error(self, text):
        return wait_until(lambda: self.list_errors(text), f"an ERROR with {text!r}")[0]
