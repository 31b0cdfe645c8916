"""`baccarat monitor`."""

import json
import signal
import threading
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from baccarat.base.files import PUBLIC, read_limited, write_whole
from baccarat.base.text import count
from baccarat.cli.connecting import Server
from baccarat.cli.options import AcceptedRecoveries, MirrorFolder, setting, split_list
from baccarat.cli.output import EXIT_NOT_DONE, say, say_json, warn
from baccarat.cli.read.evidence_files import parse_checkpoint
from baccarat.cli.read.trust import Policy, RequiredKeys
from baccarat.client.connection import CallError
from baccarat.client.monitor import LogDiverged, WitnessWatch, next_checkpoint
from baccarat.evidence.canonical import BadEvidence, naming
from baccarat.evidence.files.documents import MAX_DOCUMENT_BYTES
from baccarat.evidence.files.mirrors import Mirror
from baccarat.evidence.log.checkpoints import Checkpoint
from baccarat.evidence.log.witnessing import Coverage, NotYetWitnessed
from baccarat.outbound.configmap import SERVICE_ACCOUNT, ConfigMap, KubernetesBusy

NEWEST = "checkpoint.txt"
# Commands that read a folder of checkpoints pass over hidden files.
CONFLICT = ".conflict"


def monitor(
    server: Server,
    keys: RequiredKeys,
    policy: Policy,
    checkpoint: Annotated[Path | None, setting("--checkpoint", "The file or folder that keeps the newest.")] = None,
    configmap: Annotated[str | None, setting("--configmap", "In Kubernetes: keep it in this one instead.")] = None,
    service_account: Annotated[Path, setting("--service-account", "The pod's, for --configmap.")] = SERVICE_ACCOUNT,
    mirror: MirrorFolder = None,
    interval: Annotated[float, setting("--interval", "Seconds between checks.", min=0.05, max=86_400)] = 5.0,
    heartbeat: Annotated[Path | None, setting("--heartbeat", "Touch this file after each check that passes.")] = None,
    once: Annotated[bool, typer.Option("--once", help="Check once, and exit.")] = False,
    accept_recovery: AcceptedRecoveries = None,
) -> None:
    """Follow a service's log or a mirror, and exit 1 if it is ever rolled back or forked."""
    if bool(checkpoint) == bool(configmap):
        raise ValueError("give either --checkpoint or --configmap, to keep the newest checkpoint in")
    storage = _Files(checkpoint) if checkpoint else ConfigMap(str(configmap), service_account)
    if mirror and checkpoint and checkpoint.resolve().is_relative_to(mirror.resolve()):
        raise ValueError("keep --checkpoint outside the mirror: whoever can change one could change both")
    watch = WitnessWatch(policy, keys) if policy else None
    stop = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: stop.set())
    seen: Checkpoint | None = None
    shown: object = None
    while not stop.is_set():
        try:
            data = storage.read(NEWEST)
            stored = None if data is None else parse_checkpoint(data, storage.locate(NEWEST), keys)
            source = Mirror(mirror).with_checked_root() if mirror else server
            check = partial(next_checkpoint, source, keys, accepted=split_list(accept_recovery))
            # Someone else may have written there, or a save failed. The log must extend both.
            if seen and stored and seen != stored:
                check(seen)
            kept = stored or seen
            seen = check(kept)
            if seen != stored:
                storage.write(NEWEST, seen.text)
            coverage, not_yet = watch.look(source, seen, wait=once) if watch else (None, None)
        except LogDiverged as diverged:
            raise _keep_proof(storage, diverged) from None
        except KubernetesBusy as busy:
            if once:
                raise
            if shown != str(busy):
                warn(f"still trying: {busy}")
            shown = str(busy)
        except CallError as error:
            if error.reason == "LOG_HALTED":
                raise BadEvidence(f"HALTED: {error}") from None
            if once or not error.is_retryable:
                raise
            if shown != error.code.name:
                warn(f"no checkpoint from {server.server}; still trying: {error}")
            shown = error.code.name
        else:
            if shown != (news := (seen, coverage and coverage.size)):
                _show(seen, kept, coverage, not_yet)
            shown = news
            if once and not_yet:
                raise typer.Exit(EXIT_NOT_DONE)
            if heartbeat:
                heartbeat.touch()
        if once:
            return
        stop.wait(interval)


class _Files:
    """Outside Kubernetes, in a ConfigMap's place: a folder, or a file and one beside it."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def locate(self, name: str) -> Path:
        return self._path / name if self._path.is_dir() else Path(f"{self._path}{name.removeprefix(NEWEST)}")

    def read(self, name: str) -> bytes | None:
        with naming(path := self.locate(name)):
            return read_limited(path, MAX_DOCUMENT_BYTES) if path.exists() else None

    def write(self, name: str, text: str) -> None:
        write_whole(self.locate(name), text.encode(), mode=PUBLIC)


def _keep_proof(storage: _Files | ConfigMap, diverged: LogDiverged) -> BadEvidence:
    try:
        storage.write(CONFLICT, diverged.offered.text)
    except (OSError, ValueError) as error:
        # The evidence has failed all the same, and the exit code must say so.
        return BadEvidence(f"{diverged}. Could not save {json.dumps(diverged.offered.text)}: {error}")
    return BadEvidence(
        f"{diverged}. Both are signed: keep {storage.locate(NEWEST)} and {storage.locate(CONFLICT)} as proof"
    )


def _show(
    newest: Checkpoint, kept: Checkpoint | None, coverage: Coverage | None, not_yet: NotYetWitnessed | None
) -> None:
    witnessed = {"witnessed": coverage.to_json(), "not_yet": not_yet and str(not_yet)} if coverage else {}
    say_json({"size": newest.size, "extends": kept and kept.size, "checkpoint": newest.text, **witnessed}, indent=None)
    basis = f"after the {kept.size:,} seen before" if kept else "kept as the first checkpoint"
    say(f"{newest.origin}: {count(newest.size, 'record')}, {basis}.")
    if coverage and coverage.size:
        say(f"Witnessed: {coverage.describe()}.")
    if not_yet:
        say(f"{not_yet.heading}: {not_yet}.")
