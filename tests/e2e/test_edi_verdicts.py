"""Which request an acknowledgment refers to, and whether it is an acceptance."""

import itertools
import json

import pytest

from support.edi import (EDIFACT, X12, make_edi_config, make_edifact, make_message, make_order, make_x12, make_x12_set,
                         post_997, post_file, publish)

control_numbers = itertools.count(500_000)


@pytest.fixture(scope="module")
def acme(gateway, server):
    gateway.apply(make_edi_config(server.url, {"globex": {}}, (X12, EDIFACT)))
    gateway.inbox.pull()
    return gateway


def send_request(acme, content, standard=X12):
    request = publish(acme, content, standard=standard)
    acme.wait_for_state(request, "awaiting-acknowledgment")
    return request


def make_orders(group, *set_numbers, **envelope):
    return make_x12(*(make_order("PO", number) for number in set_numbers), sender="ACME", receiver="GLOBEX",
                    group=group, **envelope)


def send_messages(acme, control, *references):
    return send_request(acme,
                        make_edifact(*(make_message("ORDERS", reference, "BGM+220+1") for reference in references),
                                     sender="ACME", receiver="GLOBEX", control=control), EDIFACT)


def post_contrl(acme, control, action, *segments):
    return post_file(acme,
                     make_edifact(make_message("CONTRL", 1, f"UCI+{control}+ACME:ZZ+GLOBEX:ZZ+{action}", *segments)))


def get_states(acme, *requests):
    return [acme.get_conversation(request)["state"] for request in requests]


@pytest.mark.parametrize("segments", [
    "AK2*850*0001~AK5*A~AK2*850*0009~AK5*R*5~AK9*P*2*2*1", "AK2*850*0001~AK5*R*23~AK2*850*0001~AK5*A~AK9*P*2*2*1",
    "AK2*850*0001~AK5*A~AK2*850*0002~AK5*A~AK9*P*2*2*1", "AK2*850*0001~AK5*A~AK2*850*0002~AK5*A~AK9*P*2*2*2",
    "AK9*A*2*2*1", "AK9*A*2*1*1", "AK9*A*1*1*1", "AK9*A*3*3*3", "AK9*A", "AK2*850*0001~AK9*A*2*2*2",
    "AK9*R*2*2*0~AK9*A*2*2*2"])
def test_inconsistent_997_is_not_acceptance(acme, segments):
    group = next(control_numbers)
    request = send_request(acme, make_orders(group, 1, 2))
    post_997(acme, group, *segments.split("~"))
    ended = acme.get_conversation(request)
    assert (ended["state"], ended["statusCode"]) == ("failed", 724)


def test_inconsistent_999_is_not_acceptance(acme):
    group = next(control_numbers)
    request = send_request(acme, make_orders(group, 1, 2))
    post_file(acme,
              make_x12(make_x12_set("999", 1, f"AK1*PO*{group}", "AK2*850*0001", "IK5*A", "AK9*A*2*2*1"), code="FA"))
    assert "do not agree" in acme.get_conversation(request)["statusMsg"]


def test_with_gs06_reused_the_listed_set_selects_the_request(acme):
    group = next(control_numbers)
    requests = [publish(acme, make_orders(group, number)) for number in range(30, 55)]
    for request in requests:
        acme.wait_for_state(request, "awaiting-acknowledgment")
    for _ in range(2):
        assert post_997(acme, group, "AK2*850*0042", "AK5*A", "AK9*A*1*1*1")["state"] == "completed"
    assert [number for number, state in enumerate(get_states(acme, *requests), 30) if state == "completed"] == [42]


@pytest.mark.parametrize("listed", ["850*0042", "810*0041"])
def test_a_997_for_a_set_that_was_not_sent_completes_nothing(acme, listed):
    group = next(control_numbers)
    request = send_request(acme, make_orders(group, 41))
    file = post_997(acme, group, f"AK2*{listed}", "AK5*A", "AK9*A*1*1*1")
    assert file["statusCode"] == 723 and listed.replace("*", " ") in file["statusMsg"]
    assert get_states(acme, request) == ["awaiting-acknowledgment"]


def test_with_gs06_reused_the_count_selects_the_request(acme):
    group = next(control_numbers)
    requests = [send_request(acme, make_orders(group, *numbers)) for numbers in ([1], [1, 2])]
    post_997(acme, group, "AK9*A*2*2*2")
    assert get_states(acme, *requests) == ["awaiting-acknowledgment", "completed"]


def test_each_group_of_a_request_needs_its_997_even_with_the_same_gs06(acme):
    group = next(control_numbers)
    request = send_request(acme, make_orders(group, 1) + make_orders(group, 1))
    for expected in ("awaiting-acknowledgment", "completed"):
        post_997(acme, group, "AK9*A*1*1*1")
        assert get_states(acme, request) == [expected]


def test_with_isa13_reused_the_timestamp_of_a_ta1_selects_the_request(acme):
    control = next(control_numbers)
    content = make_orders(control, 1, control=control)
    requests = [send_request(acme, content.replace(b"*1200*", time, 1)) for time in (b"*0800*", b"*0900*")]
    post_file(acme, make_x12(control=5)[:106] + f"TA1*{control:09}*270102*0900*R*006~IEA*0*000000005~".encode())
    assert get_states(acme, *requests) == ["awaiting-acknowledgment", "failed"]


def test_each_ak1_of_one_997_is_applied(acme):
    first, second = next(control_numbers), next(control_numbers)
    requests = [send_request(acme, make_orders(group, 1)) for group in (first, second)]
    post_997(acme, first, "AK9*R*1*1*0", f"AK1*PO*{second}", "AK9*A*1*1*1")
    assert get_states(acme, *requests) == ["failed", "completed"]


def test_the_resend_of_a_file_does_not_apply_its_997_to_another_request(acme):
    group = next(control_numbers)
    requests = [send_request(acme, make_orders(group, 1)) for _ in range(2)]
    file = post_997(acme, group, "AK9*A*1*1*1")
    acme.wait_for_state(acme.request("POST", f"/v1/conversations/{file['id']}/resend").json(), "completed")
    assert get_states(acme, *requests) == ["completed", "awaiting-acknowledgment"]


@pytest.mark.parametrize("receipt", [["8"], ["5"], ["7", "UCM+1+ORDERS:D:96A:UN+8"]])
def test_a_contrl_that_only_confirms_receipt_completes_nothing(acme, receipt):
    control = next(control_numbers)
    request = send_messages(acme, control, 1)
    assert post_contrl(acme, control, *receipt)["state"] == "completed"
    assert get_states(acme, request) == ["awaiting-acknowledgment"]
    post_contrl(acme, control, "7")
    [acknowledgment] = acme.inbox.all("INITIATOR.ACK", conversation=request["conversation"])
    assert acknowledgment.fields["verdict"] == "accepted"


@pytest.mark.parametrize("contrl, expected", [
    (["8", "UCM+2+ORDERS:D:96A:UN+4+12"], ["received", "rejected"]), (["3"], ["rejected"] * 2),
    (["7", "UCM+9+ORDERS:D:96A:UN+4+12"], ["rejected"] * 2),
    (["7", "UCM+1+ORDERS:D:96A:UN+4+12", "UCM+1+ORDERS:D:96A:UN+7"], ["rejected"] * 2)])
def test_a_rejection_in_a_contrl_is_never_lost(acme, contrl, expected):
    control = next(control_numbers)
    request = send_messages(acme, control, 1, 2)
    post_contrl(acme, control, *contrl)
    report = json.loads(acme.inbox.wait("INITIATOR.ACK", conversation=request["conversation"]).payload)
    assert [entry["verdict"] for entry in report["sets"]] == expected


def test_with_the_interchange_reference_reused_the_listed_message_selects_the_request(acme):
    control = next(control_numbers)
    requests = [send_messages(acme, control, reference) for reference in (41, 42)]
    post_contrl(acme, control, "7", "UCM+42+ORDERS:D:96A:UN+7")
    assert get_states(acme, *requests) == ["awaiting-acknowledgment", "completed"]


def test_a_ta1_that_matches_nothing_is_an_error_unless_it_is_for_our_997(acme, server):
    def post_ta1(control):
        return post_file(acme, make_x12(control=5)[:106] + f"TA1*{control}*270102*1200*A*000~IEA*0*000000005~".encode())
    assert "matches nothing" in post_ta1("987654321")["statusMsg"]
    acme.inbox.wait("RESPONDER.ACK", post_file(acme, make_x12(make_order("PO")))["transactionID"])
    harmless = post_ta1(server.requests[-1].body[90:99].decode())
    assert harmless["state"] == "completed" and "ignored" in [event["kind"] for event in harmless["events"]]
