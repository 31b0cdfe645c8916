"""A FastAPI site with its own login and tables, and baccarat under /casino. docs/front-end/python.md runs it."""

import hashlib
import os
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Annotated

import psycopg
from fastapi import FastAPI, Form, HTTPException, Request
from fastapi.responses import HTMLResponse, RedirectResponse
from starlette.middleware.sessions import SessionMiddleware

from baccarat import asgi_app, load_tables, open_house

DATABASE_URL = os.environ["DATABASE_URL"]
LOGIN_PAGE = """<!doctype html><html lang="en"><title>Sign in</title>
<form method="post" action="login">
  <label>Name <input name="name" required></label>
  <label>Password <input name="password" type="password" minlength="8" required></label>
  <button>Sign in, or join</button>
</form>"""


@asynccontextmanager
async def lifespan(app: FastAPI) -> AsyncIterator[None]:
    tables = load_tables("tables.toml")
    async with open_house(database_url=DATABASE_URL, schema="casino", tables=tables, welcome_credits=1000) as house:
        app.state.house = house
        yield


def player_of(request: Request) -> str | None:
    return request.session.get("player_id")


app = FastAPI(lifespan=lifespan)
app.add_middleware(SessionMiddleware, secret_key=os.environ["SESSION_SECRET"])
app.mount("/casino", asgi_app(lambda: app.state.house, player_of))


@app.get("/")
def home() -> HTMLResponse:
    return HTMLResponse(LOGIN_PAGE)


@app.post("/login")
def login(
    request: Request,
    name: Annotated[str, Form(pattern=r"^[\w.-]{1,40}$")],
    password: Annotated[str, Form(min_length=8, max_length=200)],
) -> RedirectResponse:
    """The first to use a name sets its password."""
    with psycopg.connect(DATABASE_URL) as database:
        new_salt = secrets.token_bytes(16)
        database.execute(
            "INSERT INTO players (name, pseudonym, salt, hash) VALUES (%s, %s, %s, %s) ON CONFLICT DO NOTHING",
            (name, secrets.token_hex(16), new_salt, hashed(password, new_salt)),
        )
        found = database.execute("SELECT pseudonym, salt, hash FROM players WHERE name = %s", [name])
        [(pseudonym, salt, known)] = found
    if not secrets.compare_digest(known, hashed(password, salt)):
        raise HTTPException(401, "that name has another password")
    # Records are kept for good, so they get a random id, and only our own table says whose it is.
    request.session["player_id"] = pseudonym
    return RedirectResponse("casino/", 303)


def hashed(password: str, salt: bytes) -> bytes:
    return hashlib.scrypt(password.encode(), salt=salt, n=2**14, r=8, p=5)
