"""A webhook on loopback, and `watch` as a process that is fed line by line."""

import json
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

SECRET = "hunter2secret"


class Webhook(ThreadingHTTPServer):
    """It answers 503 unless `up`, and not at all while `answering` is clear."""

    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.messages, self.up, self.calls, self.answering = [], True, 0, threading.Event()
        self.answering.set()
        # On a busy machine, a sender that gave up too soon would send again.
        self.url = f"json://me:{SECRET}@127.0.0.1:{self.server_port}/{SECRET}?cto=600&rto=600"
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def __exit__(self, *_):
        self.answering.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """A sender may be killed at any moment."""

    @property
    def lines(self):
        return [line for own in self.messages for line in own["message"].splitlines()]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.calls += 1
        self.server.answering.wait()
        if up := self.server.up:
            self.server.messages.append(message)
        self.send_response(200 if up else 503)
        self.end_headers()

    def do_GET(self):
        self.server.calls += 1
        self.send_response(200)
        self.end_headers()

    def log_message(self, *_):
        pass


def command(*arguments):
    return [sys.executable, "-m", "truefuse", *map(str, arguments)]


def start_watch(*arguments):
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    return subprocess.Popen(command("watch", *arguments), text=True, bufsize=1, **pipes)


def until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)
