"""A bound on searches that a hostile schema could make endless. It counts steps, so verdicts never vary."""


class Exhausted(Exception):
    pass


class Budget:
    def __init__(self, nodes: int) -> None:
        self._left = min(20_000 + 20 * nodes, 300_000)

    def spend(self, steps: int = 1) -> None:
        self._left -= steps
        if self._left < 0:
            raise Exhausted
