"""No credential goes over an unencrypted connection unless its endpoint has `tls: off`."""

import pytest

from support import Gateway, make_as2_send, make_https_send
from support.partner_fixture import PartnerFixture

URL = "http://127.0.0.1:9/as2"
PLAIN = {"sign": "none", "encrypt": "none", "receipt": "none"}
SECRET = "hunter2"


@pytest.mark.parametrize("send", [
    make_as2_send(URL, user="acme", password=SECRET),
    make_as2_send(URL.replace("http", "HTTP"), bearer_token=SECRET),
    make_as2_send(URL, headers={"Authorization": f"Basic {SECRET}"}),
    make_as2_send(URL, headers={"X-Api-Key": SECRET}),
    make_as2_send(f"{URL}?site=1&access_token={SECRET}"),
    make_https_send("https://127.0.0.1:9/", proxy=f"http://acme:{SECRET}@proxy.invalid:3128"),
    make_https_send("https://127.0.0.1:9/", proxy=f"socks5://acme:{SECRET}@proxy.invalid"),
], ids=["basic", "bearer", "authorization", "api-key", "query", "http-proxy", "socks-proxy"])
def test_apply_refuses_a_cleartext_credential(gateway, send):
    partner_fixture = PartnerFixture(gateway)
    result = partner_fixture.apply_agreement(send, check=False)
    assert result.returncode != 0 and "tls: off" in result.stderr
    partner_fixture.apply_agreement({**send, "tls": "off"})


def test_as2_without_credentials_needs_no_tls(gateway, start_server):
    server, partner_fixture = start_server(), PartnerFixture(gateway)
    partner_fixture.apply_agreement(make_as2_send(server.url, headers={"X-Site": "north"}, **PLAIN))
    partner_fixture.deliver(b"order")
    assert server.requests[0].headers["X-Site"] == "north"


def test_a_stored_revision_loads_and_its_documents_wait_for_the_opt_in(postgres, start_server):
    database, server = postgres.new_database(), start_server()
    send = make_as2_send(server.url, bearer_token=SECRET, tls="off", **PLAIN)
    with Gateway(database=database) as gateway:
        partner_fixture = PartnerFixture(gateway)
        partner_fixture.apply_agreement(send)
        gateway.stop()
        postgres.sql("""UPDATE waybill.revisions SET document = replace(document, '"tls":"off",', '')""", database)
        gateway.start()
        sent = partner_fixture.send(b"order")
        assert "tls: off" in partner_fixture.wait_for_failed_attempt(sent) and server.requests == []
        partner_fixture.apply_agreement(send)
        gateway.wait_for_state(sent, "completed")
        assert server.requests[0].headers["Authorization"] == f"Bearer {SECRET}"
