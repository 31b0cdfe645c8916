"""What the service is compared with: python -m tests.bench.baselines empty | textbook DATABASE_URL

Each serves PlayRound on a free loopback port, and prints that address. Neither checks credentials, signs or seals.
"""

import os
import sys
import uuid
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import grpc
import uvloop
from sqlalchemy import BigInteger, ForeignKey, UniqueConstraint, create_engine, select
from sqlalchemy.orm import DeclarativeBase, Mapped, Session, mapped_column, relationship

from baccarat.game.slip import SPOTS
from baccarat.game.tables import DEFAULT_TABLES
from baccarat.v1 import game_pb2, game_pb2_grpc, round_pb2

TEXTBOOK_THREADS = 10
# As in the service, so that calls at a fixed rate wait out a pause instead of being cancelled.
PATIENT = [("grpc.server.max_pending_requests", 8192), ("grpc.server.max_pending_requests_hard_limit", 8192)]


class Empty(game_pb2_grpc.GameServiceServicer):
    async def PlayRound(self, request, context):
        return game_pb2.PlayRoundResponse()


class Base(DeclarativeBase):
    pass


class Player(Base):
    __tablename__ = "players"
    player_id: Mapped[str] = mapped_column(primary_key=True)
    balance: Mapped[int] = mapped_column(BigInteger)


class Round(Base):
    __tablename__ = "rounds"
    __table_args__ = (UniqueConstraint("player_id", "request_id"),)
    round_id: Mapped[uuid.UUID] = mapped_column(primary_key=True)
    player_id: Mapped[str] = mapped_column(ForeignKey("players.player_id"))
    request_id: Mapped[str]
    played_at: Mapped[datetime]
    server_seed: Mapped[bytes]
    client_seed: Mapped[str]
    cards: Mapped[str]
    winner: Mapped[str]
    payouts: Mapped[list["Payout"]] = relationship()


class Payout(Base):
    __tablename__ = "payouts"
    round_id: Mapped[uuid.UUID] = mapped_column(ForeignKey("rounds.round_id"), primary_key=True)
    spot: Mapped[str] = mapped_column(primary_key=True)
    stake: Mapped[int]
    returned: Mapped[int]


class Textbook(game_pb2_grpc.GameServiceServicer):
    """Threads, the ORM, and a transaction a round."""

    def __init__(self, url):
        self._engine = create_engine(url.replace("postgresql:", "postgresql+psycopg:"), pool_size=TEXTBOOK_THREADS)
        Base.metadata.create_all(self._engine)

    def PlayRound(self, request, context):
        rules, stakes = DEFAULT_TABLES[0].rules, {SPOTS[bet.spot - 1]: bet.stake for bet in request.bets}
        with Session(self._engine, expire_on_commit=False) as session, session.begin():
            player = session.get_one(Player, request.player_id, with_for_update=True)
            played = session.scalar(select(Round).filter_by(player_id=player.player_id, request_id=request.request_id))
            if played is None:
                if player.balance < sum(stakes.values()):
                    context.abort(grpc.StatusCode.FAILED_PRECONDITION, "too few credits")
                outcome = rules.deal(seed := os.urandom(32), request.client_seed)
                payouts = rules.settle(stakes, outcome)
                player.balance += sum(each.returned - each.stake for each in payouts)
                played = Round(
                    round_id=uuid.uuid4(),
                    player_id=player.player_id,
                    request_id=request.request_id,
                    played_at=datetime.now(UTC),
                    server_seed=seed,
                    client_seed=request.client_seed,
                    cards=" ".join(outcome.player_hand.cards + outcome.banker_hand.cards),
                    winner=outcome.winner,
                    payouts=[Payout(spot=each.spot, stake=each.stake, returned=each.returned) for each in payouts],
                )
                session.add(played)
            message = round_pb2.Round(
                round_id=str(played.round_id),
                player_id=played.player_id,
                request_id=played.request_id,
                player_hand={"cards": played.cards.split()[:3]},
                banker_hand={"cards": played.cards.split()[3:]},
                total_returned=sum(each.returned for each in played.payouts),
                balance=player.balance,
            )
        return game_pb2.PlayRoundResponse(round=message)


def listen(server, servicer):
    game_pb2_grpc.add_GameServiceServicer_to_server(servicer, server)
    print(f"127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}", flush=True)


async def serve_empty():
    listen(server := grpc.aio.server(options=PATIENT), Empty())
    await server.start()
    await server.wait_for_termination()


if __name__ == "__main__":
    if sys.argv[1] == "empty":
        uvloop.run(serve_empty())
    else:
        listen(threaded := grpc.server(ThreadPoolExecutor(TEXTBOOK_THREADS)), Textbook(sys.argv[2]))
        threaded.start()
        threaded.wait_for_termination()
