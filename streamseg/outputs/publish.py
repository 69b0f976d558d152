"""Hands results to subscribers."""

from streamseg.base.results import Result
from streamseg.net.published import State
from streamseg.net.publisher import Publisher
from streamseg.outputs.writer import Target, Writer


class PublishWriter(Writer):
    def __init__(self, target: Target) -> None:
        self._publisher = Publisher(target.value, target.source, target.live)

    def write(self, result: Result, picture: object) -> None:
        self._publisher.write(result)

    def notice(self, state: State) -> None:
        self._publisher.report(state)

    def close(self) -> None:
        self._publisher.close()
