"""Sending windows, and paused partners."""

import datetime
import time
import zoneinfo

import pytest

from support import Reply, get_tls_identity, make_agreement, make_config, make_host, make_https_send, wait_until
from support.partner_fixture import PartnerFixture

ZONE = "Asia/Kathmandu"


def make_schedule(opens_in, duration_seconds):
    start = datetime.datetime.now(zoneinfo.ZoneInfo(ZONE)) + datetime.timedelta(seconds=opens_in)
    end = start + datetime.timedelta(seconds=duration_seconds)
    return {"time_zone": ZONE, "windows": [{"days": f"{start:%a}", "from": f"{start:%T}", "until": f"{end:%T}"}]}


@pytest.fixture
def partner_fixture(gateway):
    return PartnerFixture(gateway)


def test_a_paused_partners_messages_wait_without_an_attempt(partner_fixture, start_server):
    partner = start_server(tls=get_tls_identity())
    partner_fixture.apply_agreement(make_https_send(partner.url), partner={"paused": True})
    waiting = [partner_fixture.send(b"%d" % i) for i in range(20)]
    assert partner_fixture.send_expecting_failure(timeLimit="500ms")[0] == 711
    assert partner.requests == []
    partner_fixture.apply_agreement(make_https_send(partner.url))
    for sent in waiting:
        assert partner_fixture.wait_for_outcome(sent).fields["statusCode"] == "200"
        assert partner_fixture.list_event_details(sent, "sent")[0].startswith("attempt 1,")


def test_paused_time_does_not_count_towards_retry_timeout(partner_fixture, start_server):
    partner = start_server(Reply(503), Reply(503), tls=get_tls_identity())
    send = make_https_send(partner.url, retry={"first": "3s", "max": "3s", "give_up_after": "5s"})
    partner_fixture.apply_agreement(send)
    sent = partner_fixture.send(b"x")
    partner_fixture.wait_for_failed_attempt(sent)
    partner_fixture.apply_agreement(send, partner={"paused": True})
    time.sleep(5)
    partner_fixture.apply_agreement(send)
    assert partner_fixture.wait_for_outcome(sent).fields["statusCode"] == "200"


def test_schedule_delays_only_its_own_agreement(partner_fixture, start_server):
    partner = start_server(tls=get_tls_identity())

    def apply(schedule):
        partner_fixture.gateway.apply(make_config(
            make_agreement("acme", partner_fixture.partner, make_https_send(partner.url, schedule=schedule)),
            make_agreement("other", partner_fixture.partner, make_https_send(partner.url)),
            hosts={"other": make_host("acme", as2_id="OTHER")}))

    apply(make_schedule(86400, 3600))
    delayed = partner_fixture.send(b"held", fromTp="acme")
    partner_fixture.deliver(b"free", fromTp="other")
    assert [request.body for request in partner.requests] == [b"free"]
    opens = time.time() + 2
    apply(make_schedule(3, 3600))
    wait_until(lambda: len(partner.requests) == 2, "the window to open")
    assert time.time() >= opens and partner_fixture.wait_for_outcome(delayed).fields["statusCode"] == "200"


@pytest.mark.parametrize("schedule, expected_error", [
    ({"time_zone": "Europe/Berlim", "windows": [{"days": "mon"}]}, "is not known"),
    ({"windows": [{"days": ["mon-fry"]}]}, "not a day of the week"),
    ({"windows": [{"from": "25:00"}]}, "not a time of day"),
    ({"time_zone": "UTC"}, "nothing would ever be sent"),
])
def test_a_wrong_schedule_is_refused(partner_fixture, schedule, expected_error):
    result = partner_fixture.apply_agreement(make_https_send("https://127.0.0.1/", schedule=schedule), check=False)
    assert result.returncode != 0 and expected_error in result.stdout + result.stderr
