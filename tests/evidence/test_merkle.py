"""The tree against RFC 6962, section 2.1, written out as naively as it reads."""

from hashlib import sha256

import pytest

from baccarat import BadEvidence
from baccarat.evidence.log import merkle

LARGEST = 34
DATA = [f"record {index}".encode() for index in range(LARGEST)]


def split(size):
    return max(2**power for power in range(size) if 2**power < size)


def tree_hash(data):
    if len(data) <= 1:
        return sha256(b"\0" + data[0] if data else b"").digest()
    left = split(len(data))
    return sha256(b"\1" + tree_hash(data[:left]) + tree_hash(data[left:])).digest()


def audit_path(index, data):
    if len(data) == 1:
        return []
    left = split(len(data))
    if index < left:
        return [*audit_path(index, data[:left]), tree_hash(data[left:])]
    return [*audit_path(index - left, data[left:]), tree_hash(data[:left])]


def subproof(old_size, data, whole=True):
    if old_size == len(data):
        return [] if whole else [tree_hash(data)]
    left = split(len(data))
    if old_size <= left:
        return [*subproof(old_size, data[:left], whole), tree_hash(data[left:])]
    return [*subproof(old_size - left, data[left:], False), tree_hash(data[:left])]


LEAVES = [merkle.leaf_hash(data) for data in DATA]
ROOTS = [tree_hash(DATA[:size]) for size in range(LARGEST + 1)]
STORED = dict(enumerate(map(merkle.Frontier().append, LEAVES)))


def flipped(digest):
    return bytes([digest[0] ^ 1]) + digest[1:]


def corruptions(proof):
    yield [*proof, ROOTS[1]]
    for at, digest in enumerate(proof):
        yield [*proof[:at], flipped(digest), *proof[at + 1 :]]
        yield [*proof[:at], *proof[at + 1 :]]


def test_every_small_tree_has_the_rfcs_root():
    for size, root in enumerate(ROOTS):
        assert merkle.span_hash((0, size), STORED) == root
        peaks = [merkle.hash_at(STORED[node.last_leaf], node.level) for node in merkle.peaks_of((0, size))]
        resumed = merkle.Frontier(size, peaks)
        assert resumed.root == root
        assert [resumed.append(leaf) for leaf in LEAVES[size:]] == list(STORED.values())[size:]
        assert (resumed.size, resumed.root) == (LARGEST, ROOTS[-1])


def test_every_inclusion_proof_is_the_rfcs_and_no_other_holds():
    for size, root in enumerate(ROOTS):
        for index, leaf in enumerate(LEAVES[:size]):
            proof = [merkle.span_hash(span, STORED) for span in merkle.inclusion_spans(index, size)]
            assert proof == audit_path(index, DATA[:size])
            merkle.check_inclusion(leaf, index, size, root, proof)
            for wrong in [
                (flipped(leaf), index, size, root, proof),
                (leaf, index, size, flipped(root), proof),
                *((leaf, other, size, root, proof) for other in range(-1, size + 1) if other != index),
                *((leaf, index, size, root, corrupt) for corrupt in corruptions(proof)),
            ]:
                with pytest.raises(BadEvidence):
                    merkle.check_inclusion(*wrong)


def test_every_consistency_proof_is_the_rfcs_and_no_other_holds():
    for size, root in enumerate(ROOTS):
        for old_size in range(1, size + 1):
            old_root = ROOTS[old_size]
            proof = [merkle.span_hash(span, STORED) for span in merkle.consistency_spans(old_size, size)]
            assert proof == subproof(old_size, DATA[:size])
            merkle.check_consistency(old_size, old_root, size, root, proof)
            for wrong in [
                (old_size, flipped(old_root), size, root, proof),
                (old_size, old_root, size, flipped(root), proof),
                *((other, old_root, size, root, proof) for other in range(-1, size + 2) if other != old_size),
                *((old_size, old_root, size, root, corrupt) for corrupt in corruptions(proof)),
            ]:
                with pytest.raises(BadEvidence):
                    merkle.check_consistency(*wrong)


def test_every_tree_extends_the_empty_one_which_has_one_root_and_no_leaf():
    for size, root in enumerate(ROOTS):
        merkle.check_consistency(0, merkle.EMPTY_ROOT, size, root, [])
    with pytest.raises(BadEvidence):
        merkle.check_consistency(0, ROOTS[0], 0, ROOTS[1], [])
    with pytest.raises(BadEvidence):
        merkle.check_inclusion(ROOTS[0], 0, 0, ROOTS[0], [])


@pytest.mark.parametrize(("old_size", "new_size"), [(-1, 4), (5, 4), (1, 0)])
def test_no_proof_is_made_for_a_log_that_shrank(old_size, new_size):
    with pytest.raises(ValueError, match="cannot extend"):
        merkle.consistency_spans(old_size, new_size)


@pytest.mark.parametrize("size", [1000, 2**20, 2**20 + 1, 2**40 - 1, 10**18 - 1])
def test_a_proof_reads_a_logarithmic_number_of_stored_nodes(size):
    for index in (0, 1, size // 3, size // 2, size - 2, size - 1):
        for spans in (merkle.inclusion_spans(index, size), merkle.consistency_spans(index + 1, size)):
            needed = [node for span in spans for node in merkle.peaks_of(span)]
            assert len(needed) <= 2 * size.bit_length()
            # Each is stored: it is a complete subtree, which ends within the log.
            assert all(node.last_leaf < size and (node.last_leaf + 1) % 2**node.level == 0 for node in needed)
