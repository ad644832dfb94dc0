"""`nautilus.compile` and `nautilus.load`."""

import sys
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from places import ROOT

import nautilus
from nautilus._arrays import TorchArrays

SCALED = """nautilus.spec @scaled(x: f32[M, N], scale: f32) static(N = 4) dynamic(M = 64) {
  y[m, n] = x[m, n] * scale
  total[m] = sum[n](x[m, n])
  return y, total
}"""
COPY = "nautilus.spec @copy(x: {0}[N]) dynamic(N = 8) {{ y[n] = {0}(x[n])  return y }}"
X = np.arange(12, dtype="f4").reshape(3, 4)


@pytest.fixture(scope="module")
def scaled():
    return nautilus.compile(SCALED)


def test_arrays_give_arrays_and_tensors_tensors(scaled):
    for x in [X, torch.from_numpy(X)]:
        y, total = scaled(x, scale=2)
        assert type(y) is type(x)
        assert (y.tolist(), total.tolist()) == ((X * 2).tolist(), [6, 22, 38])


@pytest.mark.parametrize("options", [{}, {"target": "sm_90", "emulate": True}])
def test_every_layout_and_static_size(options):
    kernel = nautilus.compile(SCALED, **options)
    misaligned = np.arange(13, dtype="f4")[1:].reshape(3, 4)
    at_any_byte = np.frombuffer(b"." + X.tobytes(), "f4", offset=1).reshape(3, 4)
    for x in [
        X,
        at_any_byte,
        np.asfortranarray(X),
        X[::-1],
        np.broadcast_to(X[1], (33, 4)),
        misaligned,
        X.T,
        X[:0],
    ] * 2:
        np.testing.assert_array_equal(kernel(x, 1.0)[1], x.sum(1))


def test_offsets_past_32_bits(scaled, tmp_path):
    rows = np.memmap(tmp_path / "sparse", "f4", "w+", shape=(3, 1 << 30))[:, :4]
    rows[:] = X
    assert scaled(rows, 1)[1].tolist() == [6, 22, 38]


@pytest.mark.parametrize(
    ("name", "dtype"),
    [
        ("bf16", torch.bfloat16),
        ("f8E4M3FN", torch.float8_e4m3fn),
        ("f8E5M2", torch.float8_e5m2),
        ("i1", torch.bool),
        ("ui8", torch.uint8),
        ("i64", torch.int64),
    ],
)
def test_type(name, dtype):
    x = torch.tensor([0, 1, 3]).to(dtype)
    y = nautilus.compile(COPY.format(name))(x)
    assert (y.dtype, y.float().tolist()) == (dtype, x.float().tolist())


def test_nothing_is_copied(scaled):
    x = np.ones((4, 1 << 18), "f4").T
    out = np.empty(x.shape, "f4"), np.empty(len(x), "f4")
    scaled(x, 1, out=out)
    tracemalloc.start()
    results = scaled(x, 3, out=out)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert results[0] is out[0] and (out[0] == 3).all()
    assert peak < x.nbytes / 100


APPEND = """nautilus.spec @append(cache: f32[N, 4], new: f32[B, 4], at: i64[B]) dynamic(N = 4096, B = 2) {
  update[b, d] cache[at[b], d] = new[b, d]
  total[d] = sum[n](cache[n, d])
  return total, cache
}"""


@pytest.mark.parametrize("options", [{}, {"target": "sm_90", "emulate": True}])
def test_an_update_writes_into_the_callers_array(options):
    append = nautilus.compile(APPEND, **options)
    for cache in [np.ones((5, 4), "f4"), np.ones((4, 10), "f4").T[::2]]:
        total, same = append(cache, X, np.array([3, -1, 0]))
        assert same is cache
        assert cache[:, 1].tolist() == [9, 1, 1, 1, 1] and cache[3].tolist() == [0, 1, 2, 3]
        assert total.tolist() == cache.sum(0).tolist()


def test_an_update_needs_memory_of_its_own():
    append, at = nautilus.compile(APPEND), np.arange(3)
    with pytest.raises(nautilus.InputError, match="cache"):
        append(np.broadcast_to(np.float32(0), (3, 4)), X, at)
    cache = X.copy()
    with pytest.raises(nautilus.InputError, match="overlaps"):
        append(cache, cache, at)


def test_a_launch_releases_the_gil():
    """With no forced switches, the watcher can see the result half written only if the kernel lets it run."""
    kernel = nautilus.compile(
        "nautilus.spec @slow(x: f32[N]) dynamic(N = 20000) { y[n] = sum[k](sin(x[n] + x[k]) + 2) return y }", threads=1
    )
    x, y = np.zeros((2, 20000), "f4")
    kernel(x[:1])
    seen, finished = set(), threading.Event()

    def watch():
        while not finished.wait(0.001):
            seen.add((bool(y[0]), bool(y[-1])))

    interval = sys.getswitchinterval()
    sys.setswitchinterval(100)
    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        kernel(x, out=y)
    finally:
        finished.set()
        watcher.join()
        sys.setswitchinterval(interval)
    assert seen & {(True, False), (False, True)}


def test_threads_share_a_kernel():
    kernel = nautilus.compile(SCALED, cache=False)
    with ThreadPoolExecutor(4) as pool:
        totals = pool.map(lambda n: kernel(np.ones((n, 2 + n % 2), "f4"), 1)[1].sum(), range(200))
    assert list(totals) == [n * (2 + n % 2) for n in range(200)]


def test_sizes_that_no_input_gives():
    kernel = nautilus.compile(
        "nautilus.spec @count() static(K) dynamic(N = 2) { y[n < N] = n * K  return y }", sizes={"K": 5}
    )
    assert [kernel(sizes={"N": 3}).tolist(), kernel().tolist()] == [[0, 5, 10], [0, 5]]


def test_a_module_is_saved_for_the_runtime(scaled, run, tmp_path):
    path = tmp_path / "scaled ü.module"
    scaled.save(path, X.T, 1)
    np.testing.assert_array_equal(nautilus.load(path)(X.T, 2)[0], X.T * 2)
    run(path, "--compile-only")
    path.write_bytes(path.read_bytes()[:-1])
    with pytest.raises(nautilus.InputError, match="scaled ü"):
        nautilus.load(path)


def test_a_tuned_schedule_is_used(run, tmp_path):
    path, plain, tuned = ROOT / "examples/matmul/plain_f32.mlir", tmp_path / "plain", tmp_path / "tuned"
    sizes = {"M": 96, "N": 200, "K": 64}
    flags = [f"--size={name}={value}" for name, value in sizes.items()]
    run(path, *flags, "--tune=6")
    run(path, *flags, "--emit=module", "-o", plain)
    nautilus.compile(path, sizes=sizes).save(tuned)
    assert plain.read_bytes() == tuned.read_bytes()


def test_explain():
    assert "repair" in nautilus.compile(ROOT / "examples/attention.mlir", "sm_90").explain()


READ_ONLY = np.broadcast_to(np.float32(0), (3, 4))


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda k: k(X.astype("f8"), 1), nautilus.InputError, "'x' is f64; convert it to f32"),
        (lambda k: k(X.astype(">f4"), 1), nautilus.InputError, "swap its bytes"),
        (lambda k: k(X.astype("c8"), 1), nautilus.InputError, "complex64"),
        (lambda k: k(X[0], 1), nautilus.InputError, "its parameter has 2 dimensions"),
        (lambda k: k(X.tolist(), 1), TypeError, "'x' takes a NumPy array"),
        (lambda k: k(X), TypeError, "takes x, scale"),
        (lambda k: k(X, 1, out=(X, np.empty(3, "f4"))), nautilus.InputError, "overlaps"),
        (lambda k: k(X, 1, out=(READ_ONLY, np.empty(3, "f4"))), nautilus.InputError, "can be written"),
        (lambda k: k(torch.ones(3, 4, requires_grad=True), 1), nautilus.InputError, "no gradient"),
        (lambda k: k(torch.ones(3, 4, device="meta"), 1), nautilus.InputError, "'meta'"),
        (lambda k: nautilus.compile(SCALED, "sm_90")(X, 1), nautilus.InputError, "or emulate it"),
        (
            lambda k: nautilus.compile(SCALED.replace("* scale", "* sacle")),
            nautilus.SpecError,
            r"(?s)<spec>:2:.*'scale'",
        ),
    ],
)
def test_mistake(scaled, call, error, words):
    with pytest.raises(error, match=words):
        call(scaled)


def test_the_stream_is_the_current_one_of_the_tensors_device(monkeypatch):
    monkeypatch.setattr(torch.cuda, "current_stream", lambda device: SimpleNamespace(cuda_stream=100 + device.index))
    arrays = TorchArrays(torch.device("cuda", 1))
    assert (arrays.device, arrays.stream()) == ((2, 1), 101)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_a_side_stream_and_a_cuda_graph(scaled):
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(10**8)
        x = torch.ones(1 << 16, 4, device="cuda")
        assert scaled(x, 2)[0].eq(2).all()
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        y, _ = scaled(x, 3)
    x.fill_(2)
    graph.replay()
    assert y.eq(6).all()
