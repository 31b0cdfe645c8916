"""A replica remembers the tokens that it has checked, which must not lengthen their lives."""

from types import SimpleNamespace

import pytest

from baccarat import Cause, Refusal
from baccarat.house.keys import tokens
from baccarat.house.keys.keyring import Keyring


def test_a_token_that_has_been_used_still_expires_and_still_needs_its_key(monkeypatch):
    keyring = Keyring.generate("casino.example/log")
    issued = tokens.issue_token(keyring, "alice", 60)

    def read_at(seconds_late, keys=keyring):
        monkeypatch.setattr(tokens, "time", SimpleNamespace(time=lambda: issued.expires_at.timestamp() + seconds_late))
        return tokens.read_token(keys, issued.token)

    assert read_at(-0.5).player_id == "alice"
    with pytest.raises(Refusal) as expired:
        read_at(0)
    with pytest.raises(Refusal) as unknown:
        read_at(-0.5, Keyring.generate("casino.example/log"))
    assert (expired.value.cause, unknown.value.cause) == (Cause.TOKEN_EXPIRED, Cause.CREDENTIAL_INVALID)
