"""The promises, held against a history whose every slip and transfer is settled. Each check yields its violations."""

import hashlib
from collections import Counter, defaultdict

from tests.faults.history import ROUND, UNANSWERED
from tests.faults.wallet.server import OPENING_CENTS


def rounds_are_kept(history, stored):
    logged, rows = defaultdict(list), defaultdict(list)
    for entry in stored.log:
        if entry.type == ROUND:
            logged[entry.key].append(entry)
    for key, round_id in stored.rounds:
        rows[key].append(round_id)
    for key, answers in history.rounds.items():
        answer, *others = answers
        if others:
            yield f"{key} was answered with {len(answers)} different rounds"
        elif rows[key] != [answer.id]:
            yield f"{key} was answered with round {answer.id}, but the database has {rows[key]}"
        elif logged[key] != [answer]:
            yield f"{key} was answered with round {answer.id}, which the log does not have once and unchanged"


def no_round_is_unwanted(history, stored):
    for key, round_id in stored.rounds:
        if key in history.cancelled:
            yield f"{key} was cancelled, but has round {round_id}"
        elif key in history.lost:
            yield f"{key} played a round that was lost, and then round {round_id}"
        elif history.attempts.get(key, set()).isdisjoint(("round", UNANSWERED)):
            yield f"{key} was refused at every attempt or never sent, but has round {round_id}"


def balances_add_up(history, stored):
    told, running = _refunds_by_player(history, "credits"), Counter()
    for (player_id, _), change in history.transfers.items():
        told[player_id] += change
    for (player_id, _), answers in history.rounds.items():
        told[player_id] += next(iter(answers)).change
    for player_id in told.keys() | stored.balances.keys():
        if told[player_id] != (balance := stored.balances.get(player_id, 0)):
            yield f"{player_id} has {balance} credits, but the answers add up to {told[player_id]}"
    for entry in stored.log:
        if entry.balance is not None:
            if entry.balance != running[entry.key[0]] + entry.change or entry.balance < 0:
                yield f"record {entry.id} takes a balance of {running[entry.key[0]]} to {entry.balance}"
            running[entry.key[0]] = entry.balance


def wallet_balances_add_up(history, stored):
    nets = _refunds_by_player(history, "operator")
    for (player_id, _), (staked, returned) in _rounds_at_wallet(history).items():
        nets[player_id] += returned - staked
    for player_id in nets.keys() | stored.wallet_balances.keys():
        if (balance := stored.wallet_balances.get(player_id, OPENING_CENTS)) != OPENING_CENTS + nets[player_id]:
            yield f"{player_id} has {balance} cents, but rounds and refunds leave {OPENING_CENTS + nets[player_id]}"


def debits_are_settled_once(history, stored):
    rounds, moved = _rounds_at_wallet(history), defaultdict(list)
    for line in stored.statement:
        moved[line.key].append((line.step, line.cents))
    for key in rounds.keys() | moved.keys():
        if key in rounds:
            expected = list(zip(("bet", "win"), rounds[key], strict=True))
            expected += [("win", history.refunds[key][1])] if key in history.refunds else []
        else:
            expected = [(step, moved[key][0][1]) for step in ("bet", "rollback")]
        if moved[key] != expected:
            yield f"{key} has {moved[key]} on the wallet's statement, and not {expected}"


def seeds_are_dealt_once(history, stored):
    answered = (entry for answers in history.rounds.values() for entry in answers)
    first = {}
    for entry in (*history.lost.values(), *answered, *stored.log):
        if entry.seed and first.setdefault(entry.seed, entry.id) != entry.id:
            yield f"round {entry.id} was dealt from the seed of round {first[entry.seed]}"


def checkpoints_are_consistent(history, stored):
    roots = roots_at(stored.log, {size for size, _ in history.checkpoints})
    for size, root in history.checkpoints:
        if roots.get(size) != root:
            yield f"the log of {len(stored.log)} records does not extend a checkpoint of {size}"


def answers_are_expected(history, stored):
    yield from history.surprises


CHECKS = (
    rounds_are_kept,
    no_round_is_unwanted,
    balances_add_up,
    wallet_balances_add_up,
    debits_are_settled_once,
    seeds_are_dealt_once,
    checkpoints_are_consistent,
    answers_are_expected,
)


def violations(history, stored):
    """By the name of each check that fails."""
    found = {check.__name__: list(check(history, stored)) for check in CHECKS}
    return {name: each for name, each in found.items() if each}


def roots_at(log, sizes):
    """RFC 6962 roots, worked out here so that a fault in the service's own tree cannot hide itself."""
    roots, peaks = {0: hashlib.sha256().digest()}, []
    for size, entry in enumerate(log, 1):
        peaks.append(entry.leaf_hash)
        for _ in range((size & -size).bit_length() - 1):
            peaks[-2:] = [_join(*peaks[-2:])]
        if size in sizes:
            root = peaks[-1]
            for peak in reversed(peaks[:-1]):
                root = _join(peak, root)
            roots[size] = root
    return roots


def _refunds_by_player(history, wallet):
    totals = Counter()
    for (player_id, _), (kind, amount) in history.refunds.items():
        totals[player_id] += amount if kind == wallet else 0
    return totals


def _rounds_at_wallet(history):
    """With those that a restore lost, since the wallet's money stays where they left it."""
    answered = (entry for answers in history.rounds.values() for entry in answers)
    return {entry.key: entry.at_wallet for entry in (*history.lost.values(), *answered) if entry.at_wallet}


def _join(left, right):
    return hashlib.sha256(b"\1" + left + right).digest()
