"""The airline example, on invented cases and on a model's writes in τ-bench, whose `breaks` are model-labelled."""

import itertools
import json
from datetime import UTC, datetime

import pytest

from keyturn import Client
from payments import Handler, Server
from support import EXAMPLES, KEYTURN, PATIENCE, ROOT, Gate

EXAMPLE = EXAMPLES / "airline"
WRITES = ROOT.parent / "shared/data/airline/writes.jsonl"
# The time at which the rows' records stand.
CLOCK = datetime(2024, 5, 15, 15)
ROUTES = {
    "book_reservation": "/reservations",
    "cancel_reservation": "/reservations/{reservation_id}/cancel",
    "update_reservation_flights": "/reservations/{reservation_id}/flights",
    "update_reservation_baggages": "/reservations/{reservation_id}/baggages",
    "update_reservation_passengers": "/reservations/{reservation_id}/passengers",
    "send_certificate": "/certificates",
}
CABINS = ["basic_economy", "economy", "business"]
FREE_BAGS = {"regular": [0, 1, 2], "silver": [1, 2, 3], "gold": [2, 3, 3]}


class Airline(Server):
    """Serves one row's records, and accepts every write."""

    def __init__(self):
        super().__init__(Desk)
        self.records = {}
        self.writes = []

    def load(self, row):
        self.writes = []
        self.records = {f"/flights/{flight['flight_number']}/{flight['date']}": flight for flight in row["flights"]}
        self.records[f"/users/{row['user']['user_id']}"] = row["user"]
        if reservation := row["reservation"]:
            age = CLOCK - datetime.fromisoformat(reservation["created_at"])
            created_at = f"{datetime.now(UTC) - age:%Y-%m-%dT%H:%M:%S}"
            self.records[f"/reservations/{reservation['reservation_id']}"] = {**reservation, "created_at": created_at}


class Desk(Handler):
    def do_GET(self):
        record = self.server.records.get(self.path)
        self.answer(200 if record else 404, json.dumps(record or {}).encode())

    def do_POST(self):
        self.server.writes.append((self.path, json.loads(self.body())))
        self.answer(200, b"{}")


@pytest.fixture
def airline(cleanup):
    return cleanup.enter_context(Airline())


@pytest.fixture
def gate(spawn, tmp_path, airline):
    return Gate(spawn, tmp_path, EXAMPLE, {"http://127.0.0.1:9000": airline.url})


@pytest.fixture
def propose(gate, airline, cleanup):
    """Proposes a row's call against its records, and gives the settled action."""
    client = cleanup.enter_context(Client(gate.url, gate.token))
    keys = (f"row-{number}" for number in itertools.count())

    def propose(row):
        airline.load(row)
        key = next(keys)
        return client.wait(client.submit(row["tool"], row["arguments"], key=key, task=key).id, timeout=PATIENCE)

    return propose


@pytest.fixture
def check(propose, airline):
    """Asserts that a row's call is sent back for exactly its `breaks`, or else reaches the airline once, unchanged."""

    def check(row):
        action = propose(row)
        if row["breaks"]:
            assert (action.state, action.code, airline.writes) == ("returned", "policy.resample", []), row
            assert sorted(action.raw["decision"]["rules"]) == sorted(row["breaks"]), row
        else:
            write = (ROUTES[row["tool"]].format(**row["arguments"]), row["arguments"])
            assert (action.state, airline.writes) == ("succeeded", [write]), (action.message, row)
        return action

    return check


LEGS = [
    {"flight_number": "KT1", "date": "2024-05-20", "origin": "OSL", "destination": "AMS", "status": "available"},
    {"flight_number": "KT2", "date": "2024-05-21", "origin": "AMS", "destination": "LIS", "status": "available"},
]
PASSENGER = {"first_name": "Ida", "last_name": "Berg", "dob": "1990-01-01"}
TRIP = {
    "user_id": "ida_berg_1",
    "origin": "OSL",
    "destination": "LIS",
    "cabin": "economy",
    "flights": LEGS,
    "passengers": [PASSENGER],
    "insurance": "no",
}


def invented(tool, arguments, breaks, *, membership="regular", flights=LEGS, **trip):
    row = {"tool": tool, "breaks": breaks, "flights": flights}
    row["user"] = {"user_id": TRIP["user_id"], "membership": membership}
    if tool == "book_reservation":
        booking = {"flight_type": "one_way", "payment_methods": [], "total_baggages": 0, "nonfree_baggages": 0}
        return {**row, "arguments": {**TRIP, **booking, **trip, **arguments}, "reservation": None}
    reservation = {**TRIP, "reservation_id": "R1", "created_at": "2024-05-01T09:00:00", **trip}
    return {**row, "arguments": {"reservation_id": "R1", **arguments}, "reservation": reservation}


def test_the_examples_own_cases_pass(spawn):
    cases = (EXAMPLE / "policy.tests.jsonl").read_text().splitlines()
    output = spawn(KEYTURN, "policy", "test", cwd=EXAMPLE).finish()
    assert output[-1] == f"{len(cases)} passed, 0 failed"


def test_the_readmes_call_is_sent_back(spawn):
    output = spawn(KEYTURN, "check", "--agent", "support", "--call", "two-bags.json", cwd=EXAMPLE).finish()
    assert output[0] == "RESAMPLE (policy.resample)"
    assert any("bag-fee" in line for line in output)


@pytest.mark.skipif(not WRITES.exists(), reason="needs the data in ../shared")
def test_a_models_writes_are_stopped_for_exactly_the_rules_that_they_break(check):
    states = [check(json.loads(line)).state for line in WRITES.read_text().splitlines()]
    assert (states.count("returned"), states.count("succeeded")) == (28, 60)


@pytest.mark.parametrize(
    ("tool", "payment"), [("book_reservation", {}), ("update_reservation_baggages", {"payment_id": "gift_card_1"})]
)
def test_every_membership_and_cabin_has_its_free_bags(check, tool, payment):
    for membership, allowances in FREE_BAGS.items():
        for cabin, each in zip(CABINS, allowances, strict=True):
            # Equal entries, which a set would count as one.
            trip = {"membership": membership, "cabin": cabin, "passengers": [PASSENGER] * 3}
            free = 3 * each
            for total, paid in [(0, 0), (free, 0), (free, 1), (free + 1, 0), (free + 2, 1), (free + 2, 2)]:
                breaks = [] if paid == max(0, total - free) else ["bag-fee"]
                check(invented(tool, {"total_baggages": total, "nonfree_baggages": paid, **payment}, breaks, **trip))


def test_a_cancellation_is_judged_by_the_gates_clock_and_by_every_leg(check):
    check(invented("cancel_reservation", {}, [], created_at="2024-05-14T15:10:00"))
    check(invented("cancel_reservation", {}, ["not-refundable"], created_at="2024-05-14T14:50:00"))
    for status, breaks in {"cancelled": [], "flying": ["flown", "not-refundable"]}.items():
        check(invented("cancel_reservation", {}, breaks, flights=[LEGS[0], {**LEGS[1], "status": status}]))


def test_a_legs_airports_are_the_airlines_word(check):
    to_porto = {**LEGS[1], "flight_number": "KT6", "destination": "OPO"}
    change = {"cabin": "economy", "flights": [LEGS[0], {**to_porto, "destination": "LIS"}], "payment_id": "gift_card_1"}

    action = check(invented("update_reservation_flights", change, ["route"], flights=[*LEGS, to_porto]))

    assert "one that leaves OSL and one that arrives at LIS" in action.message


def test_a_change_to_a_flight_that_does_not_exist_is_sent_back(propose, airline):
    change = {"cabin": "economy", "flights": [*LEGS, {**LEGS[1], "flight_number": "KT9"}], "payment_id": "gift_card_1"}

    action = propose(invented("update_reservation_flights", change, []))

    assert (action.state, action.code, airline.writes) == ("returned", "fact.missing", [])
