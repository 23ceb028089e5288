"""The manual's links, and its snippets that need the package. c_tests/clients/manual runs the others."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from launcher import LOOPBACK, PATIENCE

import ucc_rs

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def snippets(page, language):
    return [code for name, code in FENCE.findall((ROOT / "docs" / page).read_text()) if name == language]


def prose(page):
    return FENCE.sub("", page.read_text())


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", prose(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_no_other_page_has_python():
    assert [page.name for page in PAGES if "```python" in page.read_text()] == ["planning.md", "pytorch.md"]


# PyTorch's tracing warns of its own internals.
@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_the_planners():
    torch = pytest.importorskip("torch")
    pytest.importorskip("torch.distributed.pipelining")
    lengths = list(range(100, 5000, 100))
    names = {
        "torch": torch,
        "ucc_rs": ucc_rs,
        "DataLoader": torch.utils.data.DataLoader,
        "lengths": lengths,
        "rank": 1,
        "ranks": 2,
        "dataset": [torch.zeros(length) for length in lengths],
        "concatenate": torch.cat,
        "epochs": 2,
        "model": torch.nn.Sequential(*(torch.nn.Linear(4, 4) for _ in range(4))),
        "n_stages": 2,
        "example_args": (torch.zeros(1, 4),),
    }
    for code in snippets("planning.md", "python"):
        exec(code, names)  # noqa: S102
    assert 2 * len(names["mine"]) == len(names["bins"])
    assert 0 < len(names["batch"]) <= 8192
    assert names["pipe"].num_stages == 2


def test_the_backend_under_the_wrapper(tmp_path):
    pytest.importorskip("torch")
    (start,), (command,) = snippets("pytorch.md", "python"), snippets("pytorch.md", "sh")
    (tmp_path / "train.py").write_text(f"{start}dist.barrier()\n")
    programs = {"python": [sys.executable], "torchrun": [sys.executable, "-m", "torch.distributed.run"]}
    words = [part for word in command.split() for part in programs.get(word, [word])]
    # torchrun's default port may be taken.
    rendezvous = {"PET_RDZV_BACKEND": "c10d", "PET_RDZV_ENDPOINT": "127.0.0.1:0", "PET_LOCAL_ADDR": "127.0.0.1"}
    environment = {**os.environ, **LOOPBACK, **rendezvous, "OMP_NUM_THREADS": "1"}
    summary = subprocess.check_output(words, cwd=tmp_path, env=environment, text=True, timeout=PATIENCE)
    assert "summary of the job: 2 ranks on 1 host" in summary
    assert "barrier" in (tmp_path / "job.json").read_text()
