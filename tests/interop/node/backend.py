"""The wallet example as a real process, and the browser that talks to it."""

import json
import os
import select
import subprocess
import uuid
from pathlib import Path

from tests.interop.node.proxy import TIMEOUT_SECONDS, post
from tests.support.programs import CHECKOUT, find_program


class Backend:
    def __init__(self, service_url, api_key, ledger):
        self.ledger, self.name = ledger, "alice"
        self._env = {"BACCARAT_URL": service_url, "BACCARAT_API_KEY": api_key, "LEDGER": str(ledger), "PORT": "0"}
        self._process = None

    def launch(self):
        command = [find_program("node"), CHECKOUT / "docs/examples/wallet/server.mjs"]
        self._process = subprocess.Popen(command, env={**os.environ, **self._env}, stdout=subprocess.PIPE, text=True)

    def start(self):
        self.launch()
        ready, _, _ = select.select([self._process.stdout], [], [], TIMEOUT_SECONDS)
        line = self._process.stdout.readline() if ready else ""
        assert line.startswith("Listening on "), "the example did not start"
        self.url = line.split()[-1]

    def kill(self):
        self._process.kill()
        self._process.wait()
        self._process.stdout.close()

    def restart(self):
        self.kill()
        self.start()

    def post(self, path, body=None):
        return post(self.url, path, body, {"x-player": self.name})

    @property
    def player_id(self):
        return json.loads(Path(f"{self.ledger}.accounts").read_bytes())[self.name]

    def balance(self):
        return int(self.post("/seat")[1]["balance"])

    def slip(self, **changes):
        """Stakes on both hands return something whoever wins, and never what was staked."""
        _, seat = self.post("/seat")
        [table] = seat["tables"]
        return {
            "slipId": str(uuid.uuid4()),
            "tableId": table["tableId"],
            "rulesId": table["rulesId"],
            "bets": [
                {"spot": "SPOT_PLAYER", "stake": "100"},
                {"spot": "SPOT_BANKER", "stake": "100"},
                {"spot": "SPOT_TIE", "stake": "20"},
            ],
            "commitment": seat["commitment"],
            # Trimming or normalising this would show.
            "clientSeed": f" zoe\u0308 {uuid.uuid4()} ",
            **changes,
        }
