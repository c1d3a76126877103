"""The page and the chart: they show what the JSON holds, and users' text stays text."""

import math
import os
import re
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest
from benchmark.running import figures, report

SVG = "{http://www.w3.org/2000/svg}"
ROWS = ("--cipher", "aes-128-ctr", "--direction", "encrypt")


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.attributes, self.text = [], set(), ""
        self.feed(text)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.attributes |= {name for name, _ in attrs}

    def handle_data(self, data):
        self.text += data


def test_the_page_stands_alone_and_a_file_name_stays_text(tmp_path):
    name = '<script>"&amp;\\ é'
    (tmp_path / name).write_text("data")
    words = ("--size", "1K,4K", "--in", tmp_path / name, "--html", tmp_path / "page.html")
    results = report(*ROWS, *words)
    page = Page((tmp_path / "page.html").read_text())
    assert name in results["machine"]["data"]
    assert name in page.text
    opening = page.text[: page.text.index("The machine")]
    assert results["conclusion"] and all(line in opening for line in results["conclusion"])
    assert not {"script", "link", "img"} & set(page.tags)
    assert not {"src", "href"} & page.attributes
    assert page.tags.count("svg") == 2  # lines and bars
    assert page.tags.count("tbody") == len(results["suites"][0]["rows"]) == 6


def test_json_is_valid_with_a_file_name_that_is_not_utf8(tmp_path):
    path = tmp_path / os.fsdecode(b"caf\xe9")
    path.write_text("data")
    assert "caf\\xe9" in report(*ROWS, "--size", "16", "--in", path)["machine"]["data"]


def test_the_charts_points_lie_where_its_axis_puts_the_medians(tmp_path):
    words = ("--size", "1K,4K,16K", "--memory", "ordinary", "--svg", tmp_path / "chart.svg")
    rows = report(*ROWS, *words)["suites"][0]["rows"]
    chart = ElementTree.parse(tmp_path / "chart.svg")
    (low, low_y), (_, next_y), *_ = [
        (float(label.text) * 1e9, float(label.get("y")) - 4)
        for label in chart.iter(f"{SVG}text")
        if label.get("text-anchor") == "end" and re.fullmatch(r"[\d.]+", label.text)
    ]
    drawn = {
        dot.find(f"{SVG}title").text.split(":")[0]: (float(dot.get("cy")) - low_y)
        / (next_y - low_y)
        for dot in chart.iter(f"{SVG}circle")
    }
    decades = {
        f"{name}, {row['size'] >> 10} KiB": math.log10(figure["median"] / low)
        for row in rows
        for name, figure in figures(row).items()
    }
    assert len(decades) == 12
    assert drawn == pytest.approx(decades, abs=0.03)


def test_labels_fit_their_charts_and_no_two_curves_look_alike(tmp_path):
    words = ("--size", "4K", "--callers", "64", "--html", tmp_path / "page.html")
    report("batching", "--cipher", "des-ede3", *words)
    page = (tmp_path / "page.html").read_text()
    charts = [ElementTree.fromstring(svg) for svg in re.findall("<svg.*?</svg>", page, re.DOTALL)]
    assert "unbatched" in charts[0].itertext()
    for chart in charts:
        curves = [tuple(line.attrib.values())[1:] for line in chart.iter(f"{SVG}polyline")]
        assert len(curves) == 2 * len(set(curves))  # each is drawn again in the legend
        for label in chart.iterfind(f"{SVG}text[@text-anchor='start']"):
            assert float(label.get("x")) + 6.8 * len(label.text) <= float(chart.get("width"))


def test_a_run_with_no_rows_still_writes_its_reports(tmp_path):
    words = ("--memory", "device", "--svg", tmp_path / "c.svg", "--html", tmp_path / "p.html")
    assert report(*words, device="none")["suites"][0]["rows"] == []
    assert "no GPU" in "".join(ElementTree.parse(tmp_path / "c.svg").getroot().itertext())
    assert "Skipped: all that needs a GPU" in Page((tmp_path / "p.html").read_text()).text
