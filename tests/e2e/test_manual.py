"""The worked example gives the answers that it shows, and every link leads somewhere."""

import re
import shutil

from harness import HEAPPROF, ROOT, execute


def test_the_worked_example(tmp_path):
    shutil.copy(ROOT / "examples" / "shop.py", tmp_path)
    text = (ROOT / "docs" / "finding-a-leak.md").read_text()
    output = "".join(
        execute("sh", "-c", command, cwd=tmp_path,
                env={"PATH": f"{HEAPPROF.parent}:/usr/bin:/bin"}).stdout
        for command in re.findall(r"^\$ (.*)", text, re.M))
    for answer in ("1 call path keeps growing", "open_session  shop.py:30", "allocated in  loads",
                   "larger than sampling noise", "ok    No growth was found."):
        assert answer in text and answer in output
    assert (tmp_path / "before.html").exists()


def test_links():
    for page in [*ROOT.glob("*.md"), *(ROOT / "docs").rglob("*.md")]:
        for path, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), f"{page.name} links to {path}"
            titles = re.findall(r"^#+ (.*)", target.read_text(), re.M) if anchor else [""]
            assert anchor in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-")
                              for title in titles], f"{page.name} links to {path}#{anchor}"
