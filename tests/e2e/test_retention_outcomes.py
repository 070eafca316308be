"""An outcome that no listener matches does not keep its conversation past the retention period."""

from support import Gateway, Reply, edi, make_agreement, make_config, make_https_send, wait_until

QUOTE = "Orders/1.0/Quote"


def test_unclaimed_outcomes_are_removed_and_undelivered_documents_stay(start_server):
    partner = start_server(Reply(400), default=Reply(200, b"<quote/>"))
    with Gateway() as gateway:
        gateway.apply(make_config(make_agreement("acme", "globex", make_https_send(partner.url, tls="off"),
                                                 operations={QUOTE: {"type": "sync"}}),
                                  listeners={"erp": {"subject": "AX.BC.BC-ACME.*.RESPONDER.>"}}))
        gateway.wait_for_state(gateway.send(b"rejected", "globex"), "failed")
        gateway.wait_for_state(gateway.send(b"delivered", "globex"), "completed")
        gateway.wait_for_state(gateway.send(b"answered", "globex", operationID=QUOTE, transactionID="answered"),
                               "completed")
        edi.post_for_reply(gateway, b"<order/>", transID="inbound")
        gateway.configure(retention={"records": "1s"})
        gateway.restart()
        wait_until(lambda: {row["transactionID"] for row in gateway.list_conversations()} == {"answered", "inbound"},
                   timeout=15)
        assert sum(listener["backlog"] for listener in gateway.get("/v1/listeners")["listeners"]) == 2
        assert [message.payload for message in gateway.inbox.all()] == [b"<quote/>"]
        gateway.cli("audit", "verify")
