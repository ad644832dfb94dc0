"""Files as users have them give the clean file's result, or a message that names the cause."""

import io
import json

import numpy as np
import pytest
import safetensors.numpy

CLEAN = np.array([[1, -2.5, 3], [4, 0.125, 60000]], np.float16)


@pytest.fixture
def copy(run, write, tmp_path):
    """Passes a file through a spec that copies it, and gives the result, or with `status=1` the message."""

    def through(content, element="f16", shape="[M, N]", status=0):
        at = "[m, n]" if shape else ""
        spec = write(f"nautilus.spec @copy(x: {element}{shape}) {{ y{at} = {element}(x{at}) return y }}")
        given = content if isinstance(content, str) else write(content, "x")
        result = tmp_path / "y.npy"
        result.unlink(missing_ok=True)
        done = run(spec, "--reference", f"--input=x={given}", f"--output=y={result}", status=status)
        assert result.exists() == (status == 0)
        return done.stderr if status else np.load(result)

    return through


def npy(array, version=None):
    file = io.BytesIO()
    np.lib.format.write_array(file, np.asanyarray(array), version)
    return file.getvalue()


def raw_safetensors(header, data=b""):
    text = header.encode() if isinstance(header, str) else json.dumps(header).encode()
    return len(text).to_bytes(8, "little") + text + data


@pytest.mark.parametrize(
    "content",
    [
        *(npy(CLEAN, (version, 0)) for version in (1, 2, 3)),
        npy(np.asfortranarray(CLEAN)),
        npy(CLEAN.astype(">f2")),
        npy(np.asfortranarray(CLEAN.astype(">f8"))),
        npy(CLEAN.astype(np.float64) * (1 + 1e-5)),
        safetensors.numpy.save({"other_name": CLEAN}),
        safetensors.numpy.save({"w": np.zeros(3), "x": CLEAN.astype(np.float32)}, metadata={"format": "pt"}),
    ],
    ids=range(9),
)
def test_gives_the_clean_result(copy, content):
    np.testing.assert_array_equal(copy(content), CLEAN, strict=True)


def test_fortran_order_in_three_dimensions(run, write, tmp_path):
    x = np.arange(24, dtype=np.int64).reshape(2, 3, 4)
    spec = write("nautilus.spec @f(x: i32[A, B, C]) { y[a, b, c] = x[a, b, c] return y }")
    run(spec, f"--input=x={write(npy(np.asfortranarray(x)), 'x')}", f"--output={tmp_path}/y")
    np.testing.assert_array_equal(np.load(tmp_path / "y"), x, strict=True)


def test_f64_is_rounded_once(copy):
    just_above_a_tie = 1 + 2.0**-11 + 2.0**-40
    assert copy(npy([[just_above_a_tie]])).item() == 1 + 2.0**-10


@pytest.mark.parametrize("element", ["bf16", "f8E4M3FN", "f8E5M2"])
def test_a_type_that_npy_lacks_is_written_as_f32(copy, element):
    np.testing.assert_array_equal(copy(npy([[1.001, -0.75]]), element), np.float32([[1, -0.75]]), strict=True)


def test_bf16_in_safetensors(copy):
    header = {"x": {"dtype": "BF16", "shape": [1, 2], "data_offsets": [0, 4]}}
    np.testing.assert_array_equal(copy(raw_safetensors(header, b"\xc0\x3f\x00\xc0"), "f32"), [[1.5, -2]])


@pytest.mark.parametrize("stored", ["i1", "u1", ">i2", "u2", "i4", "u4", "i8", "u8", "f4"])
def test_integers_of_any_width(copy, stored):
    np.testing.assert_array_equal(copy(npy(np.array([[0, 127]], stored)), "i32"), np.int32([[0, 127]]), strict=True)


def test_conditions_and_empty_tensors(copy):
    np.testing.assert_array_equal(copy(npy([[True, False]]), "i1"), [[True, False]], strict=True)
    assert copy(npy(np.zeros((0, 3)))).shape == (0, 3)


def test_scalars(copy):
    assert copy(npy(np.float64(2.5)), "f32", "") == 2.5
    assert copy("-1e-2", "f64", "") == -0.01
    assert copy("-inf", "f32", "") == -np.inf
    assert copy(str(2**63 - 1), "i64", "") == 2**63 - 1
    assert "cannot hold 300" in copy("300", "i8", "", status=1)
    assert "is a tensor" in copy("3", status=1)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (npy(CLEAN)[:-1], "cut short"),
        (npy(CLEAN)[:40], "cut short"),
        (safetensors.numpy.save({"x": CLEAN})[:-1], "cut short"),
        (safetensors.numpy.save({"x": CLEAN})[:20], "cut short"),
        (npy(CLEAN).replace(b"(2, 3), }" + b" " * 18, b"(2, 9999999999999999999), }"), "shape"),
        (npy(CLEAN).replace(b"\x01\x00", b"\x04\x00", 1), "version 4"),
        (npy(CLEAN.astype(np.complex64)), "complex"),
        (npy(CLEAN.view("V2")), "bfloat16"),
        (npy(np.zeros((1, 1), [("a", "f4")])), "records"),
        (b"PK\x03\x04" + bytes(30), "zip archive"),
        (b"1.0, 2.0, 3.0\n", "neither"),
        (safetensors.numpy.save({"a": CLEAN, "b": CLEAN}), "FILE:KEY"),
        (raw_safetensors('{"x":' + "[" * 100000), "nested"),
        (raw_safetensors({"x": {"dtype": "F16", "shape": [2, 2], "data_offsets": [0, 2]}}, b"ab"), "do not fit"),
        (npy(CLEAN[0]), "has the shape [3]"),
    ],
    ids=range(16),
)
def test_names_the_cause(copy, content, cause):
    assert cause in copy(content, status=1)


@pytest.mark.parametrize("array", [[[1, 2**31]], [[1, 0.5]], [[1, np.nan]], np.uint64([[1, 2**64 - 1]])])
def test_an_integer_is_never_changed(copy, array):
    assert "element [0, 1]" in copy(npy(array), "i32", status=1)


def test_safetensors_hold_several(run, write, tmp_path):
    spec = write("nautilus.spec @f(a: f32[N], b: i32[N]) { p[n] = f16(a[n] * b[n]) q = sum[n](b[n]) return p, q }")
    stored = {"a": np.float32([1, 2, 3]), "b": np.int32([4, 5, 6]), "layer.b": np.int32([1, 1, 1])}
    given, out = write(safetensors.numpy.save(stored), "in.safetensors"), tmp_path / "out.safetensors"
    run(spec, "--input", given, "--output", out)
    results = safetensors.numpy.load_file(out)
    np.testing.assert_array_equal(results["p"], np.float16([4, 10, 18]), strict=True)
    assert results["q"] == 15
    run(spec, "--input", given, f"--input=b={given}:layer.b", f"--output=q={out}")
    assert safetensors.numpy.load_file(out) == {"q": 3}
