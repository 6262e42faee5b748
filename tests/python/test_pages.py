"""The pages of --html in headless Chromium, with markup in the names. Each test leaves a screenshot in its folder."""

import shutil
import subprocess
from html.parser import HTMLParser

import numpy as np
import onnx
import pytest

import onnxprobe

MARKUP = """</pre></svg><script>document.title='ran'</script><img src=x onerror="alert(1)">&amp;"""
BERT = "tests/data/models/tiny-bert"


class Page(HTMLParser):
    """What the browser made of a file."""

    def __init__(self, file):
        super().__init__()
        self.tags, self.attributes, self.text = [], [], ""
        browser = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
        assert browser, "install Chromium"
        flags = ["--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking"]
        flags += [f"--user-data-dir={file.parent / 'profile'}", "--window-size=1100,2200"]
        flags += [f"--screenshot={file.with_suffix('.png')}", "--dump-dom"]
        done = subprocess.run([browser, *flags, file.as_uri()], capture_output=True, text=True, timeout=180, check=True)
        self.feed(done.stdout)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.attributes += attrs

    def handle_data(self, data):
        self.text += data

    def expect(self, charts, graphs):
        assert "DIFFERENT" in self.text
        assert MARKUP[:50] in self.text
        assert "script" not in self.tags
        assert not [name for name, _ in self.attributes if name.startswith("on")]
        assert all(value.startswith("data:") for name, value in self.attributes if name in ("src", "href"))
        assert self.tags.count("svg") == charts
        assert self.tags.count("img") == (graphs if shutil.which("dot") else 0)


@pytest.fixture
def marked_model(root, tmp_path):
    """A model with a wrong Softmax, which has markup for its name and its output's; so has the model's first output."""
    model = onnx.load(root / "tests/data/faults/bert-softmax-axis/model.onnx")
    names = {"softmax_1": MARKUP, "last_hidden_state": MARKUP + "last_hidden_state"}
    for node in model.graph.node:
        node.input[:] = [names.get(name, name) for name in node.input]
        node.output[:] = [names.get(name, name) for name in node.output]
        node.name = node.output[0] if MARKUP in node.output[0] else node.name
    for value in [*model.graph.output, *model.graph.value_info]:
        value.name = names.get(value.name, value.name)
    onnx.save(model, tmp_path / "model.onnx")
    return tmp_path / "model.onnx"


def test_the_page_of_compare(tool, tmp_path):
    expected = np.random.default_rng(0).standard_normal((4, 30, 200), np.float32)
    actual = expected.astype(np.float16).astype(np.float32)
    actual[2, :, 150:] += 1
    actual[0, 5, 20] = np.nan
    onnxprobe.save(tmp_path / "expected.onnx", {MARKUP: expected, "ids": np.arange(3), "lost": expected[0]})
    onnxprobe.save(tmp_path / "actual.onnx", {MARKUP: actual, "ids": np.arange(3)})
    tool("compare", tmp_path / "expected.onnx", tmp_path / "actual.onnx", "--html", tmp_path / "compare.html", status=1)
    Page(tmp_path / "compare.html").expect(charts=2, graphs=0)


def test_the_page_of_check(tool, root, marked_model, tmp_path):
    tool("check", marked_model, root / BERT, "--html", tmp_path / "check.html", status=1)
    Page(tmp_path / "check.html").expect(charts=5, graphs=1)


def test_the_page_of_locate(tool, root, marked_model, tmp_path):
    words = [root / BERT / "model.onnx", marked_model, "--inputs", root / BERT, "--html", tmp_path / "locate.html"]
    tool("locate", *words, status=1)
    Page(tmp_path / "locate.html").expect(charts=3, graphs=1)


def test_without_graphviz_the_page_says_what_it_lacks(tool, root, marked_model, tmp_path):
    words = [root / BERT / "model.onnx", marked_model, "--inputs", root / BERT, "--html", tmp_path / "locate.html"]
    tool("locate", *words, status=1, env={"PATH": str(tmp_path)})
    assert "it needs Graphviz" in (tmp_path / "locate.html").read_text()
