"""`baccarat monitor`."""

import json
import signal
import threading
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from baccarat.base.files import PUBLIC, write_whole
from baccarat.base.text import count
from baccarat.cli.options import (
    AcceptedRecoveries,
    Keys,
    MirrorFolder,
    WitnessDeadline,
    WitnessPolicyFile,
    calls_server,
    setting,
    split_list,
)
from baccarat.cli.output import EXIT_NOT_DONE, say, say_json, wants_json, warn
from baccarat.cli.read.evidence_files import load_checkpoint
from baccarat.cli.read.trust import load_policy, required_keys
from baccarat.client.connection import CallError, Connection
from baccarat.client.monitor import LogDiverged, WitnessWatch, next_checkpoint
from baccarat.evidence.canonical import BadEvidence, naming
from baccarat.evidence.files.documents import read_checkpoint
from baccarat.evidence.files.mirrors import Mirror
from baccarat.evidence.keys import TrustedKeys
from baccarat.evidence.log.checkpoints import Checkpoint
from baccarat.evidence.log.policy import DEFAULT_DEADLINE_SECONDS
from baccarat.evidence.log.witnessing import Coverage, NotYetWitnessed
from baccarat.outbound.configmap import SERVICE_ACCOUNT, ConfigMap, KubernetesBusy

NEWEST = "checkpoint.txt"
# Commands that read a folder of checkpoints pass over hidden files.
CONFLICT = ".conflict"


@calls_server
def monitor(
    connection: Connection,
    checkpoint: Annotated[
        Path | None,
        setting("--checkpoint", "The file that keeps the newest checkpoint, or a folder for it.", metavar="FILE"),
    ] = None,
    configmap: Annotated[
        str | None, setting("--configmap", "In Kubernetes: keep it in this ConfigMap instead.", metavar="NAME")
    ] = None,
    service_account: Annotated[
        Path, setting("--service-account", "The pod's credentials, for --configmap.", metavar="FOLDER")
    ] = SERVICE_ACCOUNT,
    mirror: MirrorFolder = None,
    key: Keys = None,
    interval: Annotated[float, setting("--interval", "Seconds between checks.", min=0.05, max=86_400)] = 5.0,
    heartbeat: Annotated[
        Path | None, setting("--heartbeat", "Touch this file after each check that passes.", metavar="FILE")
    ] = None,
    once: Annotated[bool, typer.Option("--once", help="Check once, and exit.")] = False,
    accept_recovery: AcceptedRecoveries = None,
    witness_policy: WitnessPolicyFile = None,
    witness_deadline: WitnessDeadline = DEFAULT_DEADLINE_SECONDS,
) -> None:
    """Follow a service's log or a mirror, and exit 1 if it is ever rolled back or forked."""
    keys = required_keys(key)
    storage = _choose_storage(checkpoint, configmap, service_account)
    if mirror and checkpoint and checkpoint.resolve().is_relative_to(mirror.resolve()):
        raise ValueError("keep --checkpoint outside the mirror: whoever can change one could change both")
    policy = load_policy(witness_policy, witness_deadline)
    watch = WitnessWatch(policy, keys) if policy else None
    stop = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: stop.set())
    seen: Checkpoint | None = None
    shown: object = None
    while not stop.is_set():
        try:
            stored = storage.load(keys)
            source = Mirror(mirror).with_checked_root() if mirror else connection
            check = partial(next_checkpoint, source, keys, accepted=split_list(accept_recovery))
            # Someone else may have written there, or a save failed. The log must extend both.
            if seen and stored and seen != stored:
                check(seen)
            kept = stored or seen
            seen = check(kept)
            if seen != stored:
                storage.save(seen)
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
                warn(f"no checkpoint from {connection.server}; still trying: {error}")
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


class FileStorage:
    """Keeps the newest checkpoint. `proof` says where the two checkpoints are after a conflict."""

    def __init__(self, path: Path) -> None:
        is_folder = path.is_dir()
        self._newest = path / NEWEST if is_folder else path
        self._conflict = path / CONFLICT if is_folder else path.with_name(path.name + CONFLICT)
        self.proof = f"{self._newest} and {self._conflict}"

    def load(self, keys: TrustedKeys) -> Checkpoint | None:
        return load_checkpoint(self._newest, keys) if self._newest.exists() else None

    def save(self, checkpoint: Checkpoint) -> None:
        write_whole(self._newest, checkpoint.text.encode(), mode=PUBLIC)

    def save_conflict(self, checkpoint: Checkpoint) -> None:
        write_whole(self._conflict, checkpoint.text.encode(), mode=PUBLIC)


class ConfigMapStorage:
    """The same in Kubernetes, where `save` replaces only what `load` last gave."""

    def __init__(self, configmap: ConfigMap) -> None:
        self._configmap = configmap
        self.proof = f"{NEWEST} and {CONFLICT} of the ConfigMap {configmap.name}"

    def load(self, keys: TrustedKeys) -> Checkpoint | None:
        if (text := self._configmap.read().get(NEWEST)) is None:
            return None
        with naming(Path("configmap", self._configmap.name, NEWEST)):
            return read_checkpoint(text.encode()).checked(keys)

    def save(self, checkpoint: Checkpoint) -> None:
        self._configmap.write(NEWEST, checkpoint.text)

    def save_conflict(self, checkpoint: Checkpoint) -> None:
        self._configmap.write(CONFLICT, checkpoint.text)


def _choose_storage(
    checkpoint: Path | None, configmap: str | None, service_account: Path
) -> FileStorage | ConfigMapStorage:
    if checkpoint and not configmap:
        return FileStorage(checkpoint)
    if configmap and not checkpoint:
        return ConfigMapStorage(ConfigMap(configmap, service_account))
    raise ValueError("give either --checkpoint or --configmap, to keep the newest checkpoint in")


def _keep_proof(storage: FileStorage | ConfigMapStorage, diverged: LogDiverged) -> BadEvidence:
    try:
        storage.save_conflict(diverged.offered)
    except (OSError, ValueError) as error:
        # The evidence has failed all the same, and the exit code must say so.
        return BadEvidence(f"{diverged}. Could not save {json.dumps(diverged.offered.text)}: {error}")
    return BadEvidence(f"{diverged}. Both are signed: keep {storage.proof} as proof")


def _show(
    newest: Checkpoint, kept: Checkpoint | None, coverage: Coverage | None, not_yet: NotYetWitnessed | None
) -> None:
    if wants_json.get():
        witnessed = {"witnessed": coverage.to_json(), "not_yet": not_yet and str(not_yet)} if coverage else {}
        say_json(
            {"size": newest.size, "extends": kept and kept.size, "checkpoint": newest.text, **witnessed}, indent=None
        )
    else:
        basis = f"after the {kept.size:,} seen before" if kept else "kept as the first checkpoint"
        say(f"{newest.origin}: {count(newest.size, 'record')}, {basis}.")
        if coverage and coverage.size:
            say(f"Witnessed: {coverage.describe()}.")
        if not_yet:
            say(f"{not_yet.heading}: {not_yet}.")
