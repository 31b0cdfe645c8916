r"""An operator's wallet that answers Hub88's four calls. docs/operator/wallet.md describes them.

A real one also checks that `token` is a live session of `user`, for a balance or a bet but never for a win or rollback.

To try it, make a key and a table:

    openssl genrsa -out wallet.key 2048
    openssl rsa -in wallet.key -pubout -out wallet.pub
    printf '[tables.euros]\ngame = "punto-banco"\nwallet = "operator"\ncurrency = "EUR"\n' > euros.toml

Start each of these in a terminal of its own:

    python http_wallet.py serve books.db wallet.pub --port 8090
    baccarat serve --data-dir euros --tables euros.toml --wallet-url http://127.0.0.1:8090 --wallet-key-file wallet.key

Then play, and compare the two sets of books:

    baccarat play --player alice --table euros --bet banker=100 --wallet-token any-session
    python http_wallet.py statement books.db > statement.csv
    baccarat wallet reconcile statement.csv --units hub88 --data-dir euros
"""

import base64
import sys
from pathlib import Path

import typer
import uvicorn
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.padding import PKCS1v15
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.serialization import load_pem_public_key
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.responses import JSONResponse
from starlette.routing import Route

from baccarat import Currency, PracticeWallet, WalletRefusal, WalletStatus, WalletTransaction

# The books are kept in Hub88's own units, hundred-thousandths.
EUROS = Currency("EUR", 5)
OPENING_BALANCE = 1000 * 100_000
PATHS = ("/user/balance", "/transaction/bet", "/transaction/win", "/transaction/rollback")
STATUSES = {
    WalletStatus.NOT_ENOUGH_MONEY: "RS_ERROR_NOT_ENOUGH_MONEY",
    WalletStatus.SESSION_INVALID: "RS_ERROR_INVALID_TOKEN",
    WalletStatus.WRONG_CURRENCY: "RS_ERROR_WRONG_CURRENCY",
    WalletStatus.DUPLICATE: "RS_ERROR_DUPLICATE_TRANSACTION",
    WalletStatus.NO_SUCH_BET: "RS_ERROR_TRANSACTION_DOES_NOT_EXIST",
    WalletStatus.ROLLED_BACK: "RS_ERROR_TRANSACTION_ROLLED_BACK",
}


def carry_out(wallet, step, call):
    """Gives the balance afterwards."""
    if step in ("balance", "bet") and not call["token"]:
        raise WalletRefusal(WalletStatus.SESSION_INVALID)
    if call.get("currency", EUROS.code) != EUROS.code:
        raise WalletRefusal(WalletStatus.WRONG_CURRENCY)
    told = WalletTransaction(
        player_id=call["user"],
        table_id=call["game_code"],
        currency=EUROS,
        wallet_token=call["token"],
        transaction_id=call.get("transaction_uuid"),
        bet_id=call.get("reference_transaction_uuid") or call.get("transaction_uuid"),
        amount=call.get("amount", 0),
    )
    if step != "balance":
        getattr(wallet, step)(told)
    return wallet.balance(told)


def wallet_app(wallet, public_pem):
    key = load_pem_public_key(public_pem)

    async def answer(request):
        try:
            signature = base64.b64decode(request.headers.get("X-Hub88-Signature", ""))
            key.verify(signature, await request.body(), PKCS1v15(), SHA256())
        except (InvalidSignature, ValueError):
            return JSONResponse({"status": "RS_ERROR_INVALID_SIGNATURE"})
        call = await request.json()
        try:
            balance = await run_in_threadpool(carry_out, wallet, request.url.path.rpartition("/")[2], call)
            reply = {"status": "RS_OK", "currency": EUROS.code, "balance": balance}
        except WalletRefusal as refusal:
            reply = {"status": STATUSES.get(refusal.status, "RS_ERROR_UNKNOWN")}
        return JSONResponse({"user": call["user"], "request_uuid": call["request_uuid"], **reply})

    return Starlette(routes=[Route(path, answer, methods=["POST"]) for path in PATHS])


commands = typer.Typer(add_completion=False)


@commands.command()
def serve(books: Path, public_key: Path, port: int = 8090):
    """Answer on loopback. Each player starts with 1,000 euros."""
    uvicorn.run(wallet_app(PracticeWallet(books, OPENING_BALANCE), public_key.read_bytes()), port=port)


@commands.command()
def statement(books: Path):
    """Print every transaction as CSV."""
    if not books.is_file():
        raise typer.BadParameter(f"there is no {books}")
    PracticeWallet(books).write_statement(sys.stdout)


if __name__ == "__main__":
    commands()
