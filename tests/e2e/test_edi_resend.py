"""Whatever is resent, and in whatever order, each order is delivered once."""

import collections
import itertools
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import Gateway, Reply, wait_until
from support.edi import get_group_control, make_edi_config, make_order, make_x12, post, post_997, post_file, publish


@pytest.fixture(scope="module")
def database(postgres):
    return postgres.new_database()


@pytest.fixture(scope="module")
def acme(database):
    with Gateway(database=database) as gateway:
        gateway.inbox.pull()
        yield gateway


class Partner:
    """A new partner, whose server counts the orders that it accepts."""

    def __init__(self, acme, server, configurations):
        self.acme, self.server, self.configurations = acme, server, configurations
        self.name = f"partner{len(configurations)}"
        self.status, self.accepted = 200, []
        server.default = self.respond

    def respond(self, request):
        status = self.status
        if status == 200:
            self.accepted.append(request.body)
        return Reply(status)

    def configure(self, x12_id=None, **settings):
        configuration = make_edi_config(self.server.url, {self.name: settings}, connections=1)
        configuration["partners"][self.name]["x12"]["id"] = x12_id or self.name.upper()
        self.configurations[self.name] = configuration
        self.apply_configurations()

    def apply_configurations(self):
        """Earlier partners stay, since they may have open conversations."""
        parts = list(self.configurations.values())
        self.acme.apply({**parts[0], "agreements": [part["agreements"][0] for part in parts],
                         "partners": {name: entry for part in parts for name, entry in part["partners"].items()}})

    def send_batch(self, status, state, **settings):
        """Returns the ids of the requests A and B and of their batch."""
        self.configure(batch={"count": 2, "every": "3650d"}, **settings)
        self.status = status
        requests = {name: publish(self.acme, make_order(name), self.name)["conversation"] for name in "AB"}
        [batch] = {self.acme.wait_for_state(request, state)["parent"] for request in requests.values()}
        self.status = 200
        self.configure(batch={"count": 2, "every": "200ms"}, **settings)
        return {**requests, "batch": batch}

    def resend(self, conversation):
        return self.acme.request("POST", f"/v1/conversations/{conversation}/resend").expect(200, 202, 409)

    def resend_all(self, state="failed"):
        self.acme.request("POST", "/v1/conversations/resend", state=state, partner=self.name).expect(200)

    def wait_until_idle(self):
        wait_until(lambda: not self.acme.list_conversations(partner=self.name, state="pending"),
                   "no pending conversation")

    def count_sent(self):
        self.wait_until_idle()
        return count_orders(self.accepted)

    def count_received(self):
        self.wait_until_idle()
        return count_orders(request.payload for request in self.acme.inbox.all("RESPONDER.REQUEST", fromTp=self.name))

    def make_interchange(self, *sets, **envelope):
        return make_x12(*sets, **{"sender": self.name.upper(), **envelope})

    def post_file(self, content):
        return post_file(self.acme, content, self.name)


def count_orders(interchanges):
    return collections.Counter(re.findall(r"BEG\*00\*SA\*(\w+)", b"".join(interchanges).decode()))


@pytest.fixture(scope="module")
def configurations():
    return {}


@pytest.fixture
def partner(acme, start_server, configurations):
    return Partner(acme, start_server(), configurations)


@pytest.mark.parametrize("steps", ["all all", "A all", "A batch", "batch A B all", "all A batch", "A A B batch"])
def test_a_failed_batch_and_its_requests(partner, steps):
    ids = partner.send_batch(403, "failed")
    for step in steps.split():
        partner.resend_all() if step == "all" else partner.resend(ids[step])
    assert partner.count_sent() == {"A": 1, "B": 1}


def test_concurrent_resends(partner):
    ids = partner.send_batch(403, "failed")
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(partner.resend, itertools.chain(ids.values(), ids.values())))
    partner.resend_all()
    assert partner.count_sent() == {"A": 1, "B": 1}


def test_a_resend_that_fails_can_be_resent(partner):
    ids = partner.send_batch(403, "failed", expect_within="0s")
    partner.status = 403
    partner.resend_all()
    assert partner.count_sent() == {}
    partner.status = 200
    partner.resend_all()
    assert partner.count_sent() == {"A": 1, "B": 1}
    wait_until(lambda: partner.acme.get_conversation(ids["A"])["state"] == "completed", "the request to complete")
    assert partner.resend(ids["A"]).status == 409


@pytest.mark.parametrize("bulk", [True, False])
def test_of_a_partly_rejected_batch_only_the_rejected_request_is_resent(partner, bulk):
    ids = partner.send_batch(200, "awaiting-acknowledgment")
    post_997(partner.acme, get_group_control(partner.accepted.pop()), "AK2*850*0002", "AK5*R*5", "AK9*P*2*2*1",
             sender=partner.name)
    partner.resend_all() if bulk else partner.resend(ids["batch"])
    assert partner.count_sent() == {"B": 1}


def test_resend_of_partly_invalid_file_does_not_duplicate_valid_sets(partner):
    partner.configure()
    file = partner.post_file(partner.make_interchange(make_order("A", 1), make_order("B", 2, count=9)))
    partner.resend_all()
    assert partner.count_received() == {"A": 1}
    partner.configure(duplicates="content")
    partner.resend(file["id"]).expect(202)
    assert partner.count_received() == {"A": 1}
    assert len(partner.accepted) == 1


def test_a_rejected_interchange_is_delivered_once_its_cause_is_fixed(partner):
    partner.configure()
    file = partner.post_file(partner.make_interchange(make_order("A"))
                             + partner.make_interchange(make_order("B"), sender="NEW"))
    partner.configure(x12_id="NEW")
    for _ in range(2):
        partner.resend(file["id"])
        assert partner.count_received() == {"A": 1, "B": 1}


def test_resend_of_rejected_file_skips_interchanges_received_later(partner):
    partner.configure(x12_id="OLD", acknowledge="none")
    first, second = (partner.make_interchange(make_order(name)) for name in "AB")
    [rejected] = partner.acme.list_conversations(
        transactionID=post(partner.acme, first + second, partner.name, status=422))
    partner.configure(acknowledge="none")
    partner.post_file(first)
    partner.resend(rejected["id"]).expect(202)
    assert partner.count_received() == {"A": 1, "B": 1}


def test_a_corrected_interchange_under_its_old_number_delivers_only_what_is_new(partner):
    partner.configure()
    for count in (9, 4):
        file = partner.post_file(partner.make_interchange(make_order("A", 1), make_order("B", 2, count=count),
                                                          control=7))
    assert "came before" in file["statusMsg"]
    partner.resend_all()
    assert partner.count_received() == {"A": 1, "B": 1}


def test_a_bulk_resend_of_completed_conversations_delivers_each_set_once_more(partner):
    partner.configure(acknowledge="none")
    partner.post_file(partner.make_interchange(make_order("A")))
    assert partner.count_received() == {"A": 1}
    partner.resend_all("completed")
    assert partner.count_received() == {"A": 2}


def test_a_permanent_error_fails_the_file_and_its_resend_delivers_the_rest(partner, postgres, database):
    partner.configure()
    names = [f"N{number}" for number in range(1, 1003)]
    postgres.sql(f"ALTER TABLE waybill.business_keys ADD CONSTRAINT poison CHECK (value <> '{names[-1]}')", database)
    try:
        content = partner.make_interchange(*(make_order(name, number) for number, name in enumerate(names, 1)))
        transaction = post(partner.acme, content, partner.name)
        error = partner.acme.inbox.wait("ERROR", transaction).fields
        assert partner.acme.get_conversation(error)["state"] == "failed"
    finally:
        postgres.sql("ALTER TABLE waybill.business_keys DROP CONSTRAINT poison", database)
    assert len(partner.count_received()) == 1000
    partner.resend_all()
    assert partner.count_received() == dict.fromkeys(names, 1)
    partner.post_file(content)
    assert partner.count_received() == dict.fromkeys(names, 1)


def test_an_enveloping_job_of_an_earlier_release_is_carried_out(partner, postgres, database):
    partner.configure()
    partner.configurations[partner.name]["partners"][partner.name]["paused"] = True
    partner.apply_configurations()
    publish(partner.acme, make_order("A"), partner.name)
    postgres.sql(f"""SET search_path = waybill;
        UPDATE jobs SET kind = 'edi', lane = '{partner.name}/edi/request' WHERE lane LIKE '{partner.name}/send/%';
        UPDATE lanes SET name = '{partner.name}/edi/request' WHERE name LIKE '{partner.name}/send/%'""", database)
    partner.configure()
    assert partner.count_sent() == {"A": 1} and partner.accepted[0].startswith(b"ISA*")
