"""A node stops when told to, whatever its neighbours, its feed and its readers are doing."""

import os
import random
import signal
import socket
import subprocess
import sys
import time

import pytest

from truefuse.common.notices import Notices
from truefuse.live import line_writer
from truefuse.live.addresses import split_address
from truefuse.live.node.checkpoint import StateFile


def full_pipe():
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    with pytest.raises(BlockingIOError):
        while True:
            os.write(writer, bytes(4096))
    os.set_blocking(writer, True)
    return reader, writer


def start(folder, output, errors):
    command = [sys.executable, "-m", "truefuse", "node", folder]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=output, stderr=errors)


def saved_round(folder):
    copy = folder.parent / "copy"  # Loading tidies up drafts, which a running node is writing.
    copy.mkdir(exist_ok=True)
    if not (folder / "state.msgpack").exists():
        return 0
    (copy / "state.msgpack").write_bytes((folder / "state.msgpack").read_bytes())
    return StateFile(copy, Notices()).load().round


# Runs a node whenever it is asked, and tells its id and then its exit status. Forking spares each
# the imports, and it still ends as any process does.
NURSERY = """
import os, socket, sys
import truefuse.live.node.process
from truefuse.cli.main import main

with socket.socket(fileno=int(sys.argv.pop())) as orders:
    while orders.recv(1):
        if not (child := os.fork()):
            sys.exit(main())
        orders.send(b"%20d" % child)
        orders.send(b"%20d" % os.waitpid(child, 0)[1])
"""


@pytest.mark.parametrize("times", [1, pytest.param(25, marks=pytest.mark.slow)])
@pytest.mark.parametrize("unread", [False, True])
@pytest.mark.slow
def test_sigterm_with_a_mute_neighbour_or_an_unread_output(site, until, unread, times):
    nodes, folder = site.create("ab", period=0.05), site.folder / "a"
    reader, writer = full_pipe()
    output, pauses = writer if unread else subprocess.DEVNULL, random.Random(1)
    orders, theirs = socket.socketpair()
    command = [sys.executable, "-c", NURSERY, "node", folder, str(theirs.fileno())]
    streams = {"stdin": subprocess.PIPE, "stdout": output, "stderr": output}
    with (
        socket.create_server(split_address(nodes["b"].address)),
        subprocess.Popen(command, pass_fds=[theirs.fileno()], **streams),
        theirs,
        orders,
    ):
        for _ in range(times):
            before = saved_round(folder)
            orders.settimeout(60)
            orders.send(b"n")
            node = int(orders.recv(20))
            try:
                running = until(lambda r=before: (n := saved_round(folder)) > r and n)
                time.sleep(0.15 + 0.2 * pauses.random())
                os.kill(node, signal.SIGTERM)
                orders.settimeout(2)
                status = int(orders.recv(20))
            except BaseException:
                os.kill(node, signal.SIGKILL)
                raise
            assert status == 0 and saved_round(folder) > running
    os.close(reader)
    os.close(writer)


@pytest.mark.slow
def test_a_closed_output_gets_one_line_and_the_state_is_saved(site):
    site.create("a")
    with start(site.folder / "a", subprocess.PIPE, subprocess.PIPE) as process:
        process.stdout.close()
        assert process.wait(60) == 1
        said = process.stderr.read().decode().splitlines()
    assert said[-1] == "error: cannot write to standard output (Broken pipe)"
    assert saved_round(site.folder / "a")


def test_an_unread_output_keeps_the_newest_whole_lines(monkeypatch):
    monkeypatch.setattr(line_writer, "MOST_UNREAD", 1000)
    reader, writer = full_pipe()
    lines = line_writer.LineWriter(writer)
    for number in range(1000):
        lines.put(b"%09d\n" % number)
    assert lines.dropped == 900
    with open(reader, "rb") as stream:  # noqa: PTH123
        kept = [int(stream.readline().lstrip(b"\0")) for _ in range(100)]
    assert kept[1:] == list(range(901, 1000))
    lines.drain(lambda: False)
    os.close(writer)


@pytest.mark.slow
def test_a_feed_is_started_again_and_ends_with_the_node(site, until):
    site.create("a", model="y ~ 1", period=0.5)  # A skipped round would lose the one reading.
    feed = """
        test -e tried || { touch tried; printf '{"y'; exit 14; }
        echo '{"y": 7}'; echo $TRUEFUSE_NODE >name; mkfifo alive; sleep 90 >alive | cat
    """
    site.edit("a", feed=feed)
    (a,) = site.start("a")
    a.popen.stdin.close()
    a.wait_for_notice("the feed ended with status 14")
    a.find_line(lambda line: line["reading"] == 7)
    until((site.folder / "a" / "alive").exists)
    assert (site.folder / "a" / "name").read_text() == "a\n"
    with (site.folder / "a" / "alive").open() as alive:
        a.popen.send_signal(signal.SIGTERM)
        assert a.finish() == 0
        assert alive.read() == ""  # It would block while `sleep` lives.
