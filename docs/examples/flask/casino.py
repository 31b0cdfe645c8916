"""A Flask site whose own routes play baccarat. docs/front-end/python.md runs it."""

import os
import uuid

from flask import Flask, Response, request, session
from flask.typing import ResponseReturnValue
from pydantic import BaseModel, StrictInt, ValidationError

from baccarat import Bet, Cause, Refusal, Slip, Spot, SyncHouse, load_tables, open_house_sync

TABLE_ID = "punto-banco"
SEND_AGAIN = (Cause.OUTCOME_UNKNOWN, Cause.OVERLOADED, Cause.LOG_HALTED, Cause.INTERNAL_ERROR)


class Wager(BaseModel):
    """The browser draws the seed once it has the commitment, and sends the same wager again after silence."""

    request_id: str
    commitment: str
    client_seed: str
    bets: dict[Spot, StrictInt]


def serve() -> Flask:
    """Gunicorn calls this in each worker, after the fork. The worker's threads share the house."""
    tables = load_tables("tables.toml")
    house = open_house_sync(database_url=os.environ["DATABASE_URL"], tables=tables, welcome_credits=1000)
    return create_app(house, os.environ["SESSION_SECRET"])


def create_app(house: SyncHouse, secret: str) -> Flask:
    app = Flask(__name__)
    app.config.update(SECRET_KEY=secret, SESSION_COOKIE_SAMESITE="Lax", MAX_CONTENT_LENGTH=4096)

    def player_id() -> str:
        """Every visitor is a guest. With a login, keep such a random id beside each user. Never send a name."""
        return str(session.setdefault("player_id", f"guest-{uuid.uuid4()}"))

    @app.post("/seat")
    def seat() -> ResponseReturnValue:
        seated = house.seat_player(player_id())
        return {"player_id": player_id(), "commitment": seated.commitment, "balance": seated.balance}

    @app.post("/play")
    def play() -> ResponseReturnValue:
        wager = Wager.model_validate(request.get_json())
        slip = Slip(
            request_id=wager.request_id,
            player_id=player_id(),
            table_id=TABLE_ID,
            bets=[Bet(spot, stake) for spot, stake in wager.bets.items()],
            client_seed=wager.client_seed,
            commitment=wager.commitment,
        )
        return Response(house.play(slip).round.to_json(), mimetype="application/json")

    @app.errorhandler(Refusal)
    def refused(refusal: Refusal) -> ResponseReturnValue:
        return {"reason": refusal.cause.name, "message": str(refusal)}, 503 if refusal.cause in SEND_AGAIN else 400

    @app.errorhandler(ValidationError)
    def malformed(error: ValidationError) -> ResponseReturnValue:
        return {"reason": "MESSAGE_MALFORMED", "message": str(error)}, 400

    return app
