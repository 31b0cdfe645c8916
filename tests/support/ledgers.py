"""Unplayed slips on either side of each warning, which every client must judge alike."""

from baccarat.client.ledger import Unplayed


def unplayed(commitment, **more):
    return Unplayed("request", commitment, "seed", {}, {}, "TABLE_CLOSED", **more)


def _apart(count, **fields):
    return [{"commitment": str(number), **fields} for number in range(count)]


def _together(count, **fields):
    return [{"commitment": "one", **fields}] * count


CASES = {
    "one unproved": (_apart(1, unproved=True), True),
    "two unrevealed": (_apart(2), False),
    "three unrevealed": (_apart(3), True),
    "knocking at a closed table": (_together(30), False),
    "four winners": (_together(4, net=1), False),
    "five winners": (_together(5, net=1), True),
    "seven winners and a loser": (_together(7, net=1) + _together(1, net=-1), False),
    "eight winners and a loser": (_together(8, net=1) + _together(1, net=-1), True),
    "nine commitments": (_apart(9, net=-1), False),
    "ten commitments": (_apart(10, net=-1), True),
}
