"""Scalar instructions: against the host for what LLVM emits from plain C++, and by known values for the rest."""

import ctypes
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
from Emulator import driver, hip
from Emulator.snippets import run

INFINITY, NAN = float("inf"), 0x7FFFFFFF


def interesting_words(count):
    choices = np.random.default_rng(0)
    reals = [0.0, -0.0, 1.0, -1.0, 0.5, 1.5, 2.5, -2.5, 65504, 65520, 6e-8, 1e-40, 3e38, INFINITY, -INFINITY, np.nan]
    reals = np.concatenate([np.repeat(reals, 8), choices.normal(0, 30, 200)])
    with np.errstate(over="ignore"):
        pools = [reals.astype(f"f{size}").view(f"u{size}").astype(np.uint64) for size in (2, 4, 8)]
    edges = [(2**shift + step) % 2**64 for shift in (0, 7, 8, 15, 16, 24, 31, 32, 53, 63, 64) for step in (-1, 0, 1)]
    pools += [pools[0] | choices.permutation(pools[0]) << 16, np.array(edges, np.uint64)]
    pools.append(choices.integers(0, 2**64, 9999, np.uint64))
    return np.concatenate([choices.choice(pool, (count, 3)) for pool in pools])


SOURCE = Path(__file__).with_name("scalar_functions.cpp")
COMPILER = ["clang++-22", "-std=c++20", "-ffp-contract=off", "-fno-math-errno", "-fno-strict-aliasing", SOURCE]


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    library = tmp_path_factory.mktemp("host") / "host.so"
    subprocess.run([*COMPILER, "-O1", "-shared", "-fPIC", "-o", library], check=True)
    return ctypes.CDLL(str(library))


def compile_for(*flags):
    command = [*COMPILER, "-O3", *flags, "-S", "-o", "-"]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def compare_with_host(host, emulator, kernels):
    words = interesting_words(512)
    inputs, expected = emulator.Buffer.of(words), np.empty(len(words), np.uint64)
    wrong = []
    for name, code in kernels.items():
        host[name](ctypes.c_void_p(words.ctypes.data), ctypes.c_void_p(expected.ctypes.data), len(words))
        output = emulator.Buffer(len(words), np.uint64)
        emulator.launch(code, [inputs, output], grid=len(words) // 64, threads=64)
        actual = output.read()
        for at in np.flatnonzero(actual != expected)[:1]:
            wrong.append(f"{name}({', '.join(map(hex, words[at]))}) is {actual[at]:#x}, not {expected[at]:#x}")
    assert not wrong, "\n".join(wrong)


def test_llvm_gives_the_same_results_in_the_emulator_as_on_the_host(host):
    ptx = compile_for("--target=nvptx64-nvidia-cuda", "-march=sm_90a", "--cuda-feature=+ptx87")
    head, *kernels = re.split(r"(?=^\.visible \.entry )", ptx, flags=re.MULTILINE)
    assert len(kernels) > 180
    compare_with_host(host, driver, {re.search(r"\.entry (\w+)", kernel)[1]: head + kernel for kernel in kernels})


def test_so_does_its_ir_for_gfx942(host):
    code = compile_for("--target=amdgcn-amd-amdhsa", "-mcpu=gfx942", "-nogpulib", "-emit-llvm")
    definition = re.compile(r"^define [^@]*@(\w+).*?^}$", re.MULTILINE | re.DOTALL)
    rest = definition.sub("", code)
    kernels = {found[1]: f"{rest}\n{found[0]}" for found in definition.finditer(code)}
    assert len(kernels) > 180
    for name in "high", "carry", "borrow", "divergence":
        with pytest.raises(driver.Fault, match=r"does not know the type (i128|ptr addrspace\(5\))"):
            hip.launch(kernels.pop(name), [])
    compare_with_host(host, hip, kernels)


def bits(value):
    return int(np.float32(value).view(np.uint32)) if isinstance(value, float) else value % 2**32


@pytest.mark.parametrize(
    ("instruction", "operands", "expected"),
    [
        ("add.rz.f32", (1.0, -(2.0**-100)), 1 - 2.0**-24),
        ("add.rp.f32", (1.0, 2.0**-100), 1 + 2.0**-23),
        ("mul.rm.f32", (3e38, 2.0), 0x7F7FFFFF),
        ("add.ftz.f32", (1e-40, 1e-40), 0.0),
        ("add.sat.f32", (0.75, 0.5), 1.0),
        ("sub.f32", (INFINITY, INFINITY), NAN),
        ("max.f32", (NAN, -2.0), -2.0),
        ("max.NaN.f32", (1.0, NAN), NAN),
        ("min.f32", (0.0, -0.0), -0.0),
        ("ex2.approx.ftz.f32", (-130.0,), 0.0),
        ("ex2.approx.f32", (-130.0,), 2.0**-130),
        ("ex2.approx.ftz.f32", (-INFINITY,), 0.0),
        ("lg2.approx.ftz.f32", (8.0,), 3.0),
        ("rcp.approx.ftz.f32", (-0.0,), -INFINITY),
        ("rsqrt.approx.f32", (0.25,), 2.0),
        ("tanh.approx.f32", (0.5,), float(np.tanh(0.5))),
        ("sin.approx.f32", (1.0,), float(np.sin(1))),
        ("cos.approx.f32", (1.0,), float(np.cos(1))),
        ("div.approx.f32", (3e38, 3e38), 0.0),
        ("div.full.f32", (3e38, 3e38), 1.0),
        ("fma.rn.bf16x2", (0x40003F80, 0x40404040, 0x3F80BF80), 0x40E04000),
        ("fma.rn.relu.f16x2", (0x3C00BC00, 0x40004000, 0), 0x40000000),
        ("cvt.rn.f16x2.f32", (1.0, 65520.0), 0x3C007C00),
        ("cvt.rz.bf16x2.f32", (1.999, NAN), 0x3FFF7FFF),
        ("cvt.rn.satfinite.e4m3x2.f32", (1000.0, -(2.0**-9)), 0x7E81),
        ("cvt.rn.satfinite.e4m3x2.f32", (NAN, 17.0), 0x7F58),
        ("cvt.rn.satfinite.e5m2x2.f32", (-INFINITY, 1.375), 0xFB3E),
        ("cvt.rn.f16x2.e4m3x2", (0x7EB8,), 0x5F00BC00),
        ("cvt.rn.f16x2.e5m2x2", (0x7C01,), 0x7C000100),
        ("cvt.rna.tf32.f32", (1 + 2.0**-11,), 1 + 2.0**-10),
        ("cvt.rni.s32.f32", (-2.5,), -2),
        ("cvt.rzi.s32.f32", (3e38,), 2**31 - 1),
        ("cvt.rzi.u32.f32", (NAN,), 0),
        ("cvt.sat.s8.s32", (-200,), -128),
        ("set.ltu.u32.f32", (NAN, 0.0), -1),
        ("shl.b32", (1, 32), 0),
        ("shr.s32", (-8, 40), -1),
        ("div.s32", (-(2**31), -1), -(2**31)),
        ("rem.u32", (5, 0), -1),
        ("bfe.s32", (0x80000000, 28, 8), -8),
        ("bfi.b32", (0xFF, 0, 30, 4), 0xC0000000),
        ("bfind.s32", (-9,), 3),
        ("prmt.b32", (0x03028100, 0x07060504, 0x4917), 0x04FF8107),
        ("shf.r.clamp.b32", (1, 2, 40), 2),
        ("lop3.b32", (0b1100, 0b1010, 0b0001, 0xEA), 0b1001),
    ],
)
def test_known_value(instruction, operands, expected):
    sources = [f"%r{index + 1}" for index in range(len(operands))]
    body = "".join(f"mov.b32 {name}, {bits(value)};" for name, value in zip(sources, operands, strict=True))
    assert run(f"{body} {instruction} %r0, {', '.join(sources)}; st.global.u32 [%out], %r0;")[0] == bits(expected)
