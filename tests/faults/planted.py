"""`baccarat` with a bug patched in. The first argument names the bug."""

import sys
from dataclasses import replace

from baccarat.cli.main import main
from baccarat.store.database import Database, Lane
from baccarat.store.errors import StoreUnavailable
from baccarat.store.queries import players


def answer_without_commit():
    """A batch is answered once its work is done, even if its COMMIT fails."""
    run = Database.run

    async def run_hopefully(self, lane, work):
        results = []
        try:
            return await run(self, lane, lambda connection: results.append(work(connection)) or results[0])
        except StoreUnavailable:
            if lane is Lane.WRITE and results:
                return results[0]
            raise

    Database.run = run_hopefully


def ignore_restores():
    """Commitments outlive a restore."""
    lock = players.lock
    players.lock = lambda *arguments: replace(lock(*arguments), incarnation="always the same")


if __name__ == "__main__":
    {each.__name__: each for each in (answer_without_commit, ignore_restores)}[sys.argv.pop(1)]()
    main()
