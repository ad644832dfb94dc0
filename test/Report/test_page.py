"""--report writes one page that stands alone, says what the compiler did, and cannot be scripted by a name."""

import json
import re
from html.parser import HTMLParser
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
ELEMENTS = {"html", "head", "meta", "style", "title", "body", "h1", "h2", "h3", "p", "div", "span", "b", "br",
            "small", "code", "pre", "table", "tr", "th", "td", "meter", "svg", "rect",
            "path", "circle", "text"}  # fmt: skip
ATTRIBUTES = {"lang", "charset", "name", "content", "http-equiv", "id", "class", "value", "max", "viewbox", "role",
              "aria-label", "x", "y", "width", "height", "rx", "cx", "cy", "r", "d", "text-anchor"}  # fmt: skip


class Page(HTMLParser):
    """The text of each section. It admits only balanced markup that can neither run nor fetch anything."""

    def __init__(self, path):
        super().__init__()
        self.open, self.section, self.text, self.shapes = [], "top", {}, []
        source = path.read_text(encoding="utf-8")
        assert "url(" not in source
        self.feed(source)
        assert self.open == []

    def handle_starttag(self, tag, attrs):
        attributes = dict(attrs)
        assert tag in ELEMENTS
        assert attributes.keys() <= ATTRIBUTES
        for name in attributes.keys() & {"x", "y", "width", "cx", "cy", "d"}:
            assert re.fullmatch(r"[-\d. MLHVlhz]+", attributes[name]), attributes
        self.section = attributes.get("id", self.section)
        self.shapes.append((self.section, tag, attributes))
        if tag not in ("meta", "br"):
            self.open.append(tag)

    def handle_endtag(self, tag):
        assert self.open.pop() == tag

    def handle_data(self, data):
        self.text[self.section] = self.text.get(self.section, "") + data + " "

    def count(self, section, tag):
        return sum(shape[:2] == (section, tag) for shape in self.shapes)


@pytest.fixture
def report(run, tmp_path):
    def make(spec, *flags):
        path = tmp_path / "report.html"
        done = run(spec, "--compile-only", "--json", "--report", path, *flags)
        return Page(path), json.loads(done.stdout)

    return make


def test_a_gpu_page_agrees_with_the_compilation(report):
    page, facts = report(EXAMPLES / "attention.mlir", "--target", "sm_90", "--explain")
    assert list(page.text) == ["top", "fusion", "loops", "resources", "roofline", "schedule"]
    assert "repaired" in page.text["fusion"]
    interval = re.search(r"predicted to take (\d+) cycles with the groups", "\n".join(facts["explanation"]))[1]
    assert f"A trip takes {interval} cycles" in page.text["loops"]
    for part in ("predicted", "producer: copy", "consumer warps", "matrix", "special function", "product.j (n-1)"):
        assert part in page.text["loops"]
    assert f"{round(facts['kernels'][0]['shared_bytes'] / 1024, 1):g} of 227 KiB" in page.text["resources"]
    assert "predicted" in page.text["roofline"]
    # Two products of 4 * 16 * 4096 * 4096 * 128 terms, and a little more where tiles overhang.
    assert 549 <= float(re.search(r"([\d.]+) GFLOP at", page.text["roofline"])[1]) < 600
    assert "268 MB at" in page.text["roofline"]


@pytest.mark.parametrize("target", ["avx2", "sm_90"])
def test_each_kernel_has_its_point(report, target):
    page, facts = report(EXAMPLES / "matmul/rmsnorm_swiglu.mlir", "--target", target)
    assert page.count("roofline", "circle") == len(facts["kernels"])
    assert ("loops" in page.text) == (target == "sm_90")


def test_a_cached_kernel_still_gets_its_page(run, report):
    run(EXAMPLES / "rows/softmax.mlir", "--compile-only")
    page, _ = report(EXAMPLES / "rows/softmax.mlir")
    assert page.count("roofline", "circle") >= 1


@pytest.mark.parametrize("size", [0, 8])
def test_names_are_escaped(report, tmp_path, size):
    name = "</title><script>alert('&amp;')</script>"
    spec = tmp_path / "spec.mlir"
    spec.write_text(f'nautilus.spec @"{name}"(x: f32[N]) static(N = {size}) {{\n  y[i] = x[i]\n  return y\n}}\n')
    page, _ = report(spec)
    assert page.text["top"].count(name) == 2


def test_a_search_adds_its_plot(report):
    page, facts = report(EXAMPLES / "matmul/plain_f32.mlir", "--size", "M=64,N=64,K=64", "--tune", 3, "--no-cache")
    assert f"best time so far, measured on {facts['tuning']['machine']}" in page.text["search"]
    assert page.count("search", "circle") == 1


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--report", "-"], "writes a file"),
        (["--report", "page.html", "--reference"], "compile nothing"),
        (["--report", "missing/page.html"], "missing/page.html"),
    ],
)
def test_bad_flags_are_refused(run, tmp_path, flags, message):
    assert message in run(EXAMPLES / "rows/softmax.mlir", *flags, status=1, cwd=tmp_path).stderr
    assert not (tmp_path / "page.html").exists()
