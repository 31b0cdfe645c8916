"""A report as protobuf messages, and back."""

from collections import Counter
from dataclasses import asdict
from datetime import date

import orjson

from baccarat.evidence.canonical import canonical
from baccarat.evidence.rounds import rules_from_json, rules_to_json
from baccarat.game.cards import Winner
from baccarat.game.money import Currency
from baccarat.game.odds.chance import Spread
from baccarat.game.odds.returns import Figures, RefundDay, Report, SpotSums, TableDay
from baccarat.v1 import audit_pb2, report_pb2


def report_message(report: Report, next_page_token: str | None = None) -> audit_pb2.GetReportResponse:
    parts = {currency.code if currency else "": part for currency, part in report.by_currency().items()}
    currencies = {rules_id: code for code, part in parts.items() for rules_id in part.rules}
    rows = [
        report_pb2.ReportRow(
            day=key.day.isoformat(),
            table_id=key.table_id,
            rules_id=key.rules_id,
            figures=figures_message(report.rows[key]),
            currency=currencies[key.rules_id],
        )
        for key in sorted(report.rows)
    ]
    return audit_pb2.GetReportResponse(
        rows=rows,
        total=figures_message(report.total) if len(parts) <= 1 else None,
        totals={code: figures_message(part.total) for code, part in parts.items()},
        rules={rules_id: canonical(rules_to_json(rules)).decode() for rules_id, rules in report.rules.items()},
        refunds=[refunds_message(key, rounds) for key, rounds in report.refunds.items()],
        next_page_token=next_page_token or "",
    )


def refunds_message(key: RefundDay, rounds: dict[str, int]) -> report_pb2.RefundRow:
    return report_pb2.RefundRow(
        day=key.day.isoformat(),
        table_id=key.table_id,
        wallet=key.wallet,
        currency=key.currency.code if key.currency else "",
        decimals=key.currency.decimals if key.currency else 0,
        rounds=rounds,
        refunded=str(sum(rounds.values())),
    )


def figures_message(figures: Figures) -> report_pb2.Figures:
    low, high = figures.usual_shares
    return report_pb2.Figures(
        rounds=figures.rounds,
        staked=str(figures.staked),
        returned=str(figures.returned),
        commission=str(figures.commission),
        player_wins=figures.wins[Winner.PLAYER],
        banker_wins=figures.wins[Winner.BANKER],
        ties=figures.wins[Winner.TIE],
        actual_return=figures.actual_share,
        expected_return=figures.expected_share,
        low_return=low,
        high_return=high,
        few_rounds=not figures.spread.is_bell_shaped,
        spread=report_pb2.Spread(**asdict(figures.spread)),
        spots=[
            report_pb2.SpotFigures(
                spot_id=spot,
                bets=sums.bets,
                staked=str(sums.staked),
                returned=str(sums.returned),
                commission=str(sums.commission),
            )
            for spot, sums in figures.spots.items()
        ],
    )


def add_page(report: Report, page: audit_pb2.GetReportResponse) -> None:
    report.rules |= {rules_id: rules_from_json(orjson.loads(text)) for rules_id, text in page.rules.items()}
    for row in page.rows:
        sent = row.figures
        wins = Counter({Winner.PLAYER: sent.player_wins, Winner.BANKER: sent.banker_wins, Winner.TIE: sent.ties})
        spread = Spread(*(getattr(sent.spread, name) for name in Spread.__match_args__))
        spots = {
            each.spot_id: SpotSums(each.bets, int(each.staked), int(each.returned), int(each.commission))
            for each in sent.spots
        }
        figures = Figures(sent.rounds, int(sent.staked), int(sent.returned), int(sent.commission), wins, spread, spots)
        report.add(TableDay(date.fromisoformat(row.day), row.table_id, row.rules_id), figures)
    for given in page.refunds:
        currency = Currency(given.currency, given.decimals) if given.currency else None
        key = RefundDay(date.fromisoformat(given.day), given.table_id, given.wallet, currency)
        report.refunds.setdefault(key, {}).update(given.rounds)
