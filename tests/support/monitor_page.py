"""A game and a browser page that use a server, for the tests of the monitor page."""

import json
from collections import defaultdict
from contextlib import contextmanager

from playwright.sync_api import expect
from websockets.sync.client import connect

expect.set_options(timeout=30_000)


class GameClient:
    """Sends one message at a time over a websocket, and waits for its reply."""

    def __init__(self, socket):
        self._socket, self._next_seqs, self._received = socket, defaultdict(int), []

    def receive_message(self, *types):
        """Remove and return the first received message of one of `types`."""
        while not (matches := [message for message in self._received if message["type"] in types]):
            self._received += json.loads(self._socket.recv(30))
        self._received.remove(matches[0])
        return matches[0]

    def start_session(self, session, **fields):
        self._socket.send(json.dumps({"type": "start", "session": session, **fields}))
        self.receive_message("started")

    def send_event(self, session, event_type, **fields):
        event = {"type": event_type, "session": session, "seq": self._next_seqs[session], **fields}
        self._next_seqs[session] += 1
        self._socket.send(json.dumps(event))
        self.receive_message("ack", "prediction")

    def send_actions(self, session, *actions, **props):
        for action in actions:
            self.send_event(session, "action", action=action, props=props)


@contextmanager
def connect_game(url):
    with connect(f"{url}/v1/json", proxy=None) as socket:
        yield GameClient(socket)


def open_monitor(page, url, state="Live"):
    page.goto(url.replace("ws", "http", 1))
    expect(page.locator("#connection-status")).to_have_text(state)


def find_card(page, session):
    return page.locator("article", has=page.get_by_text(session, exact=True))
