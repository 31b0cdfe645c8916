"""The benchmark counts only rounds that are stored. Nothing here is timed."""

from dataclasses import replace

import psutil
import pytest

from tests.bench import wallet
from tests.bench.load import Work, measure
from tests.bench.stage import PLAYERS, baseline, product, textbook


def test_each_server_answers_and_a_round_that_is_not_stored_fails_the_run(postgres, tmp_path):
    few, this = tuple(PLAYERS[:5]), psutil.Process()
    with baseline("empty") as empty, textbook(postgres) as by_the_book, product(postgres, tmp_path, few) as service:
        for target, work in (
            (by_the_book, Work(4)),
            (service, Work(4, 5)),
            (service, Work(rate=500)),
            (service, Work(4, browser=True)),
        ):
            before = target.sql("SELECT count(*) FROM rounds")[0][0]
            measure(target, replace(work, players=few), 20, this)
            assert target.sql("SELECT count(*) FROM rounds") == [(before + 20,)]
        with pytest.raises(AssertionError, match="not stored"):
            measure(replace(empty, url=by_the_book.url), Work(players=few), 20, this)


def test_each_wallet_is_paid_its_wins(postgres, tmp_path):
    with wallet.staged(postgres, tmp_path, PLAYERS[:5]) as targets:
        for name, target in targets.items():
            wallet.play_at(targets, name, PLAYERS[:5], 5, psutil.Process())
            assert target.sql("SELECT count(*) FROM wagers") == [(0 if name == wallet.HOST else 5,)]
