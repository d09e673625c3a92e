import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from truefuse.live.design import Design
from truefuse.live.node.clock import CATCH_UP, SkewDetector
from truefuse.live.node.inbox import NodeInbox
from truefuse.live.node.messages import Flags, Phase, Reason, RefusedError, Sealer, name_tag
from truefuse.live.provision import folders
from truefuse.live.settings import read_settings

PHI = np.array([1.5, -2.25, 1e300])


@pytest.fixture
def nodes(site):
    return site.create("abc")


def estimate(sender, receiver="a", round=5, values=PHI):
    return Sealer(sender).seal(receiver, round, Phase.ESTIMATE, 123.0, values)


def refusal(receiver, packet):
    with pytest.raises(RefusedError) as caught:
        Sealer(receiver).open(packet)
    return caught.value.reason


def test_a_message_arrives_exactly_and_shows_nothing(nodes):
    packet = estimate(nodes["b"])
    message = Sealer(nodes["a"]).open(packet)
    assert message[:4] == ("b", 5, Phase.ESTIMATE, 123.0)
    assert message.values.tolist() == PHI.tolist()
    assert PHI[:1].tobytes() not in packet


def test_a_restarted_sender_never_repeats_a_nonce(nodes):
    assert len({estimate(nodes["b"])[42:66] for _ in range(500)}) == 500


def test_any_changed_bit_or_cut_is_refused(nodes):
    packet = estimate(nodes["b"])
    for place in range(len(packet)):
        changed = packet[:place] + bytes([packet[place] ^ 1]) + packet[place + 1 :]
        assert refusal(nodes["a"], changed) in (Reason.FORGED, Reason.MALFORMED)
        assert refusal(nodes["a"], packet[:place]) in (Reason.FORGED, Reason.MALFORMED)


def test_a_captured_node_can_lie_only_in_its_own_name(nodes):
    for key in nodes["c"].links.values():
        impostor = replace(nodes["c"], name="b", links={"a": key})
        assert refusal(nodes["a"], estimate(impostor)) == Reason.FORGED
    assert refusal(nodes["a"], estimate(nodes["b"], receiver="c")) == Reason.FORGED


def test_a_message_cannot_be_turned_around(nodes):
    packet = estimate(nodes["a"], receiver="b")
    assert refusal(nodes["a"], packet) == Reason.REFLECTED
    turned = packet[:1] + name_tag("b") + name_tag("a") + packet[33:]
    assert refusal(nodes["a"], turned) == Reason.FORGED


@pytest.mark.parametrize(
    "change", [{"id": "other"}, {"period": 1.0}, {"design": Design("y ~ c", ["y", "c"], ["c"])}]
)
def test_a_message_is_bound_to_its_network(nodes, change):
    stranger = replace(nodes["b"], network=replace(nodes["b"].network, **change))
    assert refusal(nodes["a"], estimate(stranger)) == Reason.FORGED


@pytest.mark.parametrize(
    ("values", "reason"),
    [
        ([], Reason.DIMENSION),
        ([1, 2, 3, 4], Reason.DIMENSION),
        ([1, 2, np.nan], Reason.MALFORMED),
        ([1, 2, np.inf], Reason.MALFORMED),
        ([0] * 1000, Reason.OVERSIZED),
    ],
)
def test_a_neighbour_with_the_key_must_still_send_sense(nodes, values, reason):
    assert refusal(nodes["a"], estimate(nodes["b"], values=np.array(values))) == reason


def inbox_at(nodes, round):
    inbox = NodeInbox(Sealer(nodes["a"]), SkewDetector(0.05))
    inbox.begin(round)
    return inbox


def collect(inbox, round):
    return inbox.collect(round, Phase.ESTIMATE)


def counted(inbox):
    return {reason.value: count for reason, count in inbox.refused.items() if count}


def test_random_bytes_are_counted_and_never_raise(nodes):
    head = estimate(nodes["b"])[:42]

    @settings(derandomize=True, deadline=None, database=None)
    @given(st.binary(max_size=200), st.booleans())
    def check(junk, with_header):
        inbox = inbox_at(nodes, 5)
        inbox.deliver(head * with_header + junk)
        assert sum(inbox.refused.values()) == 1
        assert collect(inbox, 5) == {}

    check()


def test_the_first_message_of_an_exchange_stands(nodes):
    inbox = inbox_at(nodes, 5)
    for values in (PHI, -PHI):
        inbox.deliver(estimate(nodes["b"], values=values))
    assert collect(inbox, 5)["b"].tolist() == PHI.tolist()
    inbox.deliver(estimate(nodes["c"]))
    assert counted(inbox) == {"replayed": 1, "late": 1}


def test_an_exchange_closes_once_everyone_is_heard(nodes):
    inbox = inbox_at(nodes, 5)
    for name in "bc":
        assert inbox.awaited(5, Phase.ESTIMATE)
        inbox.deliver(estimate(nodes[name]))
    assert not inbox.awaited(5, Phase.ESTIMATE)


def test_replays_are_refused_after_a_restart_even_with_the_clock_set_back(nodes):
    packet, before = estimate(nodes["b"]), inbox_at(nodes, 5)
    before.deliver(packet)
    stateless, set_back = inbox_at(nodes, 6), inbox_at(nodes, 4)
    set_back.resume(before.progress())
    for inbox in (stateless, set_back):
        inbox.deliver(packet)
    assert (counted(stateless), counted(set_back)) == ({"late": 1}, {"replayed": 1})
    assert collect(set_back, 5) == {}


def test_rounds_far_ahead_take_no_room_and_do_not_shut_the_link(nodes):
    inbox = inbox_at(nodes, 5)
    inbox.deliver(estimate(nodes["c"], round=2**62))
    inbox.deliver(estimate(nodes["c"]))
    for round in range(5, 505):
        inbox.deliver(estimate(nodes["b"], round=round))
    assert counted(inbox) == {"early": 500 - CATCH_UP}
    assert set(collect(inbox, 5)) == {"b", "c"}


@pytest.mark.parametrize("change", ["method", "source", "arithmetic"])
def test_another_method_or_arithmetic_is_refused_by_name(nodes, change):
    network = nodes["b"].network
    changed = {
        "method": replace(network, method="dlms"),
        "arithmetic": replace(network, design=replace(network.design, exp10_as_power=True)),
    }
    stranger = replace(nodes["b"], network=changed.get(change, network))
    sealer = Sealer(stranger, method_source=b"pass" if change == "source" else None)
    with pytest.raises(RefusedError) as caught:
        Sealer(nodes["a"]).open(sealer.seal("a", 5, Phase.ESTIMATE, 0.0, PHI))
    assert (caught.value.reason, caught.value.sender) == (Reason.METHOD, "b")


def test_entries_left_out_do_not_travel(nodes):
    sender, receiver = Sealer(nodes["b"], 11), Sealer(nodes["a"], 11)
    whole = np.arange(11.0)
    part = np.where(whole % 5 == 0, whole, np.nan)
    packets = [sender.seal("a", 5, Phase.ESTIMATE, 0.0, v, Flags.QUIET) for v in (whole, part)]
    assert len(packets[0]) - len(packets[1]) == 8 * 8 - 2
    np.testing.assert_array_equal(receiver.open(packets[1]).values, part)


@pytest.mark.parametrize("seed", range(12))
def test_a_link_outlives_any_order_of_rekeys_copies_and_restarts(site, nodes, seed):
    random = np.random.default_rng(seed)
    held = {name: nodes[name] for name in "ab"}
    sealers, first = {name: Sealer(held[name]) for name in "ab"}, estimate(nodes["b"])

    def talk(sender, receiver):
        sealers[receiver].open(sealers[sender].seal(receiver, 5, Phase.ESTIMATE, 0.0, PHI))

    def copy(name):
        held[name] = read_settings(site.folder / name)
        sealers[name].rekey(held[name])

    events = ["rekey"] * folders.MOST_EARLIER_KEYS + ["copy", "restart", "talk", "talk"] * 5
    for event in random.permutation(events):
        one, other = random.permutation(["a", "b"]).tolist()
        if event == "rekey":
            folders.rekey(site.folder, one)
        elif event == "copy":
            copy(one)
        elif event == "restart":
            saved = NodeInbox(sealers[one], None).progress()
            sealers[one] = Sealer(held[one])
            NodeInbox(sealers[one], None).resume(saved)
            talk(other, one)
        else:
            talk(one, other)
    copy("a")
    copy("b")
    for ends in ["ab", "ba", "ab"]:
        talk(*ends)
    assert not sealers["a"].rings["b"].pending
    with pytest.raises(RefusedError):
        sealers["a"].open(first)
