"""The cache of compiled code follows every file that the code was made from."""

import subprocess
import sys
from pathlib import Path

import waxglm

FILES = {
    "__init__": "",
    "base": "STEP = 1",
    "sizes": "from toy.base import STEP\nSIZE = 10 * STEP",
    "inner": """
from toy import sizes
from waxglm.compiled import jit

@jit()
def grown(x):
    return x + sizes.SIZE
""",
    "outer": """
from toy.inner import grown
from waxglm.compiled import jit

@jit()
def twice(x):
    return 2 * grown(x)
""",
    "report": "TITLE = 'one'",
}
RUN = """
import sys
sys.path[:0] = sys.argv[1:]
import toy.report
from toy.outer import twice
print(twice(1), len(twice.stats.cache_hits))
"""


def test_the_cache_lasts_until_a_file_that_the_code_draws_on_changes(tmp_path):
    def edit(name, old, new):
        (tmp_path / "toy" / f"{name}.py").write_text(FILES[name].replace(old, new))

    def value_and_hits():
        command = [sys.executable, "-B", "-c", RUN, tmp_path, Path(waxglm.__file__).parents[1]]
        return [int(word) for word in subprocess.check_output(command, cwd=tmp_path).split()]

    (tmp_path / "toy").mkdir()
    for name in FILES:
        edit(name, "", "")
    assert value_and_hits() == [2 * (1 + 10), 0]
    edit("report", "one", "two")
    assert value_and_hits() == [2 * (1 + 10), 1]
    edit("base", "1", "3")
    assert value_and_hits() == [2 * (1 + 30), 0]
    edit("inner", "x +", "x -")
    assert value_and_hits() == [2 * (1 - 30), 0]
