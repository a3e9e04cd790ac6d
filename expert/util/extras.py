"""The parts of the package that need more libraries than it installs by default."""

import sys
from importlib.util import find_spec

from expert.errors import ExpertError
from expert.util.text import listing

# The hint names these packages: for `expert[x]`, pip would fetch any package that is called expert.
PACKAGES = {
    "serve": ("anyio>=4", "httptools>=0.7", "starlette>=1.2", "uvicorn>=0.40"),
    "cluster": ("dask[dataframe,distributed]>=2026.1", "cryptography>=42"),
    "excel": ("python-calamine>=0.12", "xlsxwriter>=3.2"),
    "prove": ("z3-solver>=4.13",),
    "lsp": ("pygls>=3.0,<4",),
}


def require_extra(extra: str, purpose: str, *modules: str) -> None:
    """Raises an error that says what to install, unless all the modules can be imported."""
    if missing := [name for name in modules if not find_spec(name)]:
        python = f'"{sys.executable}"' if " " in sys.executable else sys.executable
        packages = " ".join(f'"{each}"' for each in PACKAGES[extra])
        raise ExpertError(
            f"{purpose} needs {listing(missing, 'and')}. Install the {extra} extra with: "
            f"{python} -m pip install {packages}"
        )
