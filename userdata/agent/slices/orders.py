"""What the agents say to each other during slices. Orders are numbered, and so are the answers."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from itertools import count
from typing import Literal, NamedTuple

from agent.control_channel import LAST_WORD, ControlChannel, PeerLeft, expect
from agent.errors import AgentError


class Burst(NamedTuple):
    """In seconds. Only the second part is measured. twrk prolongs a part to get its replies."""

    settle: float
    measured: float
    tail: float


class Order(NamedTuple):
    action: Literal["open", "burst", "close", "end"]
    position: int = 0
    port: int = 0
    burst: Burst = Burst(0, 0, 0)


class Answer(NamedTuple):
    has_failed: bool = False
    has_socket_errors: bool = False
    replies: int = 0
    rate: float = 0
    measured_seconds: float = 0
    latency: float = 0
    """The seconds that a request takes at a random moment."""


def steady_seconds(answers: Sequence[Answer]) -> float | None:
    """Return how long all the replies of the bursts would take at the measured rate.

    CPU time covers whole bursts. Dividing it by this gives the right cost for each request.
    """
    rate = sum(each.rate for each in answers)
    return sum(each.replies for each in answers) / rate if rate else None


class Clients:
    """The server's end."""

    def __init__(self, channels: Sequence[ControlChannel], timeout: float) -> None:
        self._channels, self._timeout, self._number = channels, timeout, 0
        self.are_several = len(channels) > 1
        self.are_lost = False

    def ask(self, order: Order, seconds: float = 0) -> list[Answer]:
        """`seconds` is how long the order should take."""
        self._number += 1
        word = str(self._number)
        try:
            for channel in self._channels:
                channel.say(word, json.dumps(order))
            expect(self._channels, word, seconds + self._timeout)
        except AgentError:
            self.are_lost = True
            raise
        answers = [Answer(*json.loads(each.details[word])) for each in self._channels]
        for channel, answer in zip(self._channels, answers):
            if answer.has_failed:
                raise PeerLeft(f"{channel.peer} left the trial")
        return answers

    def seconds_behind(self) -> dict[str, float]:
        """Return how long after the first answer to the last order each client's came."""
        times = {each.peer: each.heard[str(self._number)] for each in self._channels}
        return {peer: time - min(times.values()) for peer, time in times.items()}

    def dismiss(self) -> None:
        for channel in self._channels:
            channel.say(str(self._number + 1), json.dumps(Order("end")))
            channel.say(LAST_WORD)


def orders(channel: ControlChannel, timeout: float) -> Iterator[tuple[str, Order]]:
    """A client's end. Yield each order, with the word that its answer must have."""
    for word in map(str, count(1)):
        expect([channel], word, timeout)
        action, position, port, burst = json.loads(channel.details[word])
        if action == "end":
            return
        yield word, Order(action, position, port, Burst(*burst))


def answer(channel: ControlChannel, word: str, said: Answer) -> None:
    channel.say(word, json.dumps(said))
