import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamseg.regions.enhancement import enhance_densely, enhance_locally
from streamseg.regions.identity import ID_COUNT, IdPool
from streamseg.regions.low_rank import affinity_vectors, decompose, dense_affinity, random_start
from streamseg.regions.ncut import sparse_ncut
from streamseg.regions.overlap import RelaxedCut, StreamingCut
from streamseg.regions.pieces import FrameCut
from streamseg.regions.spectral import contract, relax, spectral_ncut


def paper_solver(x, rank, sparsity, tolerance, most, beta):
    """Equations 7 to 11 as printed, with the n x n inverse."""
    n = x.shape[1]
    v, uv = random_start(rank, n, 0).astype(float), np.zeros((n, n))
    e, y = np.zeros_like(x), np.zeros_like(x)
    for iteration in range(1, most + 1):
        inverse = np.linalg.inv(beta * x.T @ x + 2 * np.eye(n))
        z = inverse @ (beta * x.T @ (x - e + y / beta) + 2 * uv)
        excess = x - x @ z + y / beta
        e = np.sign(excess) * np.maximum(np.abs(excess) - sparsity / beta, 0)
        y = y + beta * (x - x @ z - e)
        if np.abs(x - x @ z - e).max() / np.abs(x).max() < tolerance or iteration == most:
            return z, iteration
        beta = min(1.5 * beta, 1e6)
        u = np.linalg.qr(z @ v.T)[0]
        v = u.T @ z
        uv = u @ v


@pytest.mark.parametrize(
    ("d", "n", "rank", "tolerance", "most"),
    [
        (152, 400, 30, 1e-6, 100),
        (152, 300, 30, 1e-3, 4),
        (60, 40, 8, 1e-8, 100),
        (20, 90, 30, 1e-6, 60),
    ],
)
@pytest.mark.parametrize("beta", [10.0, 2e-4])
def test_reduced_solver_equals_the_papers_dense_equations(d, n, rank, tolerance, most, beta):
    x = np.random.default_rng(d + n).random((d, n)) ** 6
    x[3] = 0
    expected, iterations = paper_solver(x, rank, 0.7, tolerance, most, beta)
    solved = decompose(
        x, rank=rank, sparsity=0.7, tolerance=tolerance, max_iterations=most, penalty=beta
    )
    assert solved.iterations == iterations
    assert np.abs(solved.basis.T @ solved.coefficients - expected).max() < 1e-5


def same_partition(first, second):
    return len(set(zip(first, second, strict=True))) == len(set(first)) == len(set(second))


def test_affinity_separates_subspaces():
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(3), 30)
    x = np.hstack([rng.random((40, 3)) ** 8 @ rng.random((3, 30)) for _ in range(3)])
    solved = decompose(x, rank=9, sparsity=0.7, tolerance=1e-6, max_iterations=50)
    assert same_partition(spectral_ncut(relax(dense_affinity(*solved[:2]), 3)), groups)
    points = affinity_vectors(solved.coefficients, solved.singular_values)
    cosines, together = points @ points.T, groups[:, None] == groups
    assert cosines[together].mean() > cosines[~together].mean() + 0.5


def test_enhancement_matches_equations_4_and_5():
    rows = (np.random.default_rng(0).random((25, 12)) ** 2).astype(np.float32)
    shares = rows / rows.sum(axis=1, keepdims=True)
    w = np.array([[np.sqrt(a * b).sum() > 0.8 for b in shares] for a in shares], float)
    assert 0.2 < w.mean() < 0.8
    everyone = np.argwhere(np.triu(np.ones((25, 25)), 1)).astype(np.int32).copy()
    for found, weights in (
        (enhance_densely(rows, 0.2, 0.8), w),
        (enhance_locally(rows, everyone, 0.2, 0.8), w / w.sum(axis=0)),
    ):
        np.testing.assert_allclose(found.T, rows.T @ (0.8 * np.eye(25) + 0.2 * weights), rtol=1e-4)


def grid(side):
    index = np.arange(side * side, dtype=np.int32).reshape(side, side)
    across = np.column_stack((index[:, :-1].ravel(), index[:, 1:].ravel()))
    return np.vstack((across, np.column_stack((index[:-1].ravel(), index[1:].ravel()))))


def ncut_value(labels, pairs, weights):
    volume = np.bincount(labels[pairs].ravel(), weights.repeat(2))
    crossing = weights * (labels[pairs[:, 0]] != labels[pairs[:, 1]])
    return (np.bincount(labels[pairs].ravel(), crossing.repeat(2)) / volume).sum()


def test_sparse_ncut_finds_planted_parts():
    pairs = grid(12)
    planted = (np.arange(144) % 12 > 3) + 2 * (np.arange(144) // 12 > 7)
    weights = np.where(planted[pairs[:, 0]] == planted[pairs[:, 1]], 1, 0.01).astype(np.float32)
    assert same_partition(sparse_ncut(144, pairs, weights, 4), planted)


@given(st.integers(0, 1000), st.integers(12, 30))
def test_sparse_ncut_is_about_as_good_as_the_spectral_one(seed, parts):
    pairs = grid(14)
    weights = np.exp(-6 * np.random.default_rng(seed).random(len(pairs))).astype(np.float32)
    dense = np.zeros((196, 196))
    dense[tuple(pairs.T)] = weights
    labels, spectral = (
        sparse_ncut(196, pairs, weights, parts),
        spectral_ncut(relax(dense + dense.T, parts)),
    )
    assert np.unique(labels).tolist() == list(range(parts))
    assert ncut_value(labels, pairs, weights) < 1.35 * ncut_value(spectral, pairs, weights)


@given(st.integers(0, 1000))
def test_a_constrained_cut_is_the_cut_of_the_contracted_graph(seed):
    rng = np.random.default_rng(seed)
    points = rng.random((40, 10)) ** 4  # of a rank that the spectrum holds whole
    affinity, groups = points @ points.T, np.r_[np.arange(15) % 3, np.arange(3, 28)]
    members = np.eye(28)[groups]
    found, expected = contract(relax(affinity, 3), groups), relax(members.T @ affinity @ members, 3)
    np.testing.assert_allclose(found.degrees, expected.degrees)
    np.testing.assert_allclose(*(s.vectors @ s.vectors.T for s in (found, expected)), atol=1e-9)
    labels = spectral_ncut(relax(affinity, 3), groups)
    assert len(set(zip(groups, labels, strict=True))) == 28


@given(st.integers(0, 1000))
def test_a_clip_splits_no_part_of_the_frame_that_it_shares(seed):
    rng, streaming, latest = np.random.default_rng(seed), StreamingCut(), None
    for _ in range(4):  # clips of two frames, with 20 superpixels each
        points = rng.random((40, 10)) ** 4
        spectrum = relax(points @ points.T, 4)
        shared, new = np.split(spectral_ncut(spectrum), 2)
        free = FrameCut(new, np.empty(0), shared, 0.5, True, True)
        cut = streaming.constrain(free, RelaxedCut(spectrum, np.array([20, 40])))
        if latest is not None:
            assert len(set(zip(latest, cut.previous_parts, strict=True))) == len(set(latest))
        latest = cut.parts


def test_sparse_ncut_leaves_unconnected_nodes_alone():
    labels = sparse_ncut(4, np.array([[0, 2]], np.int32), np.ones(1, np.float32), 1)
    assert same_partition(labels, [0, 1, 0, 2])


def test_ids_wrap_around_to_the_longest_retired_and_skip_live_ones():
    pool = IdPool()
    assert [pool.take() for _ in range(ID_COUNT - 1)] == list(range(1, ID_COUNT))
    for region_id in (500, 7, 65535):
        pool.retire(region_id)
    assert [pool.take() for _ in range(3)] == [500, 7, 65535]
    with pytest.raises(OverflowError):
        pool.take()


def test_a_pool_that_takes_over_a_ledger_reuses_no_recent_id():
    ledger = np.zeros(ID_COUNT, np.int64)
    first = IdPool(ledger)
    first.retire([first.take() for _ in range(5)][1])
    assert IdPool(ledger).take() == 6


def test_a_few_directions_found_from_a_sample_are_the_strongest():
    rng = np.random.default_rng(0)
    x = (rng.normal(size=(152, 152)) * 0.8 ** np.arange(152)) @ rng.normal(size=(152, 1800))
    x = x.astype(np.float32)
    solved = decompose(x, rank=8, sparsity=0.7, tolerance=1e-3, max_iterations=1, directions=16)
    exact = np.linalg.svd(x, compute_uv=False)[:16]
    np.testing.assert_allclose(solved.singular_values[::-1], exact, rtol=0.01)
    np.testing.assert_allclose(solved.basis @ solved.basis.T, np.eye(16), atol=0.01)
