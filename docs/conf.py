"""Settings for Sphinx, run on the whole project: sphinx-build -W -c docs . build/manual."""

import os
import tempfile
import uuid

import jupyter_client

import waxglm

project, release = "waxglm", waxglm.__version__
root_doc = "docs/contents"
include_patterns = ["*.md", "data/*.md", "docs/*.md", "docs/*.rst", "vignettes/*.py"]
exclude_patterns = ["build", ".*"]
extensions = ["myst_nb", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]

myst_heading_anchors = 3
nb_custom_formats = {".py": ["jupytext.reads", {"fmt": "py:percent"}]}
nb_execution_mode = "force"
nb_execution_timeout = 300
nb_execution_raise_on_error = True
nb_merge_streams = True
nb_output_stderr = "remove"  # Progress bars.

default_role = "py:obj"
autodoc_default_options = {"members": True, "inherited-members": True}
autodoc_member_order = "bysource"
autodoc_typehints = "none"
napoleon_google_docstring = False
napoleon_use_ivar = True

html_theme = "furo"
html_title = f"waxglm {release}"
html_show_copyright = False
html_extra_path = ["index.html"]
toc_object_entries_show_parents = "hide"


class LocalKernels(jupyter_client.AsyncKernelManager):
    """Runs the vignettes over Unix sockets, and not over unencrypted TCP."""

    def __init__(self, **options):
        address = os.path.join(tempfile.gettempdir(), f"waxglm-{uuid.uuid4().hex[:8]}")
        super().__init__(transport="ipc", ip=address, **options)


if os.name == "posix":
    jupyter_client.AsyncKernelManager = LocalKernels
