# ruff: noqa: F821 (lit provides `config` and `lit_config`)
import os
from pathlib import Path

import lit.formats

here = Path(__file__).resolve().parent
root = here.parents[1]
build = Path(lit_config.params.get("build", root / "build"))
llvm_tools = lit_config.params.get("llvm_tools", "/usr/lib/llvm-22/bin")

config.name = "Nautilus"
config.test_format = lit.formats.ShTest()
config.suffixes = [".mlir"]
config.excludes = ["Inputs"]
config.test_source_root = str(here)
config.test_exec_root = str(build / "test" / "Lit")
config.substitutions.append(("%examples", str(root / "examples")))
config.environment["PATH"] = os.pathsep.join([str(build / "bin"), llvm_tools, os.environ["PATH"]])
config.environment["NAUTILUS_CACHE_DIR"] = str(build / "test" / "Lit" / "cache")
config.environment["ASAN_OPTIONS"] = os.environ.get("ASAN_OPTIONS", "")
