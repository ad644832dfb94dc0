"""Where the tests find the checkout and its build."""

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
BUILD = Path(os.environ.get("NAUTILUS_BUILD", ROOT / "build"))
