"""The browser's verifier and Python's, given the same files."""

import base64
import copy
import json

from baccarat.evidence.canonical import Unreadable
from baccarat.evidence.keys import SigningKey
from baccarat.evidence.verify import verify
from tests.support.site import vector

VECTOR = vector("receipt")
TEST_KEY = SigningKey("baccarat.example/log", bytes.fromhex(VECTOR["test_signing_key"]))
VERIFY_FILES = """async ([files, keyText]) => {
    const { readDocument } = await import("./assets/client/evidence/documents.js");
    const { BadEvidence, Unreadable } = await import("./assets/client/evidence/faults.js");
    const { parseKeys } = await import("./assets/client/evidence/keys.js");
    const { malformed, verify } = await import("./assets/client/evidence/verify.js");
    const keys = await parseKeys(keyText);
    return Promise.all(files.map(async (file) => {
        let checks;
        try {
            checks = await verify(readDocument(Uint8Array.from(atob(file), (each) => each.charCodeAt(0))), keys);
        } catch (error) {
            if (error instanceof Unreadable) return "unreadable";
            if (!(error instanceof BadEvidence)) throw error;
            checks = malformed(error);
        }
        return Object.fromEntries(checks.map(({ name, status }) => [name, status]));
    }));
}"""


def as_bytes(file):
    return file if isinstance(file, bytes) else (file if isinstance(file, str) else json.dumps(file)).encode()


def in_browser(page, files, *keys):
    return page.evaluate(VERIFY_FILES, [[base64.b64encode(as_bytes(file)).decode() for file in files], " ".join(keys)])


def in_python(file, keys):
    try:
        return {check.name: str(check.status) for check in verify(as_bytes(file), keys).checks}
    except Unreadable:
        return "unreadable"


def agreed(page, files, *keys):
    """Each file's outcome in a word, once both verifiers have given the same checks."""
    verdicts = in_browser(page, files, *keys)
    for file, verdict in zip(files, verdicts, strict=True):
        assert verdict == in_python(file, keys), as_bytes(file)[:4000]
    return [
        verdict if verdict == "unreadable" else "failed" if "failed" in verdict.values() else verdict["signature"]
        for verdict in verdicts
    ]


def edits(value):
    """Copies with one value changed, in turn for every value however deep."""
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            for edited in edits(value[key]):
                changed = copy.copy(value)
                changed[key] = edited
                yield changed
    elif isinstance(value, bool):
        yield not value
    elif isinstance(value, int):
        yield from (value + 1, value + 20, value + 0.5, 2**53)
    else:
        yield from (0, "tie" if value != "tie" else "player")
        if value:
            yield value[:-1] + ("1" if value[-1] != "1" else "2")
            yield ("3" if value[0] == "2" else "2") + value[1:]
