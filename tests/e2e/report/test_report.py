"""`squall report`, as a browser shows it."""

import fcntl
import html
import json
import os
import re
import shutil

import pytest
from browser import look
from cluster import losses_in, read_events
from program import assert_rejected, attempt, squall

needs_chromium = pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")


@pytest.fixture(scope="module")
def runs(node_job, tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    squall("train", metrics_file=folder / "a.jsonl", simulate_hosts=2, **node_job)
    squall("train", metrics_file=folder / "b.jsonl", lr=0.002, **node_job)
    return folder / "a.jsonl", folder / "b.jsonl"


def report(folder, *files):
    squall("report", *files, output=folder / "report.html")
    return folder / "report.html"


def rewritten(file, folder, change, name="changed.jsonl"):
    events = [json.loads(line) for line in file.read_text().splitlines()]
    for event in events:
        change(event)
    (folder / name).write_text("".join(json.dumps(event) + "\n" for event in events))
    return folder / name


@needs_chromium
@pytest.mark.parametrize("width", [1100, 375])
def test_a_run_is_drawn_from_its_figures(width, runs, tmp_path):
    seen = look(
        report(tmp_path, runs[0]),
        """{
          sections: all("section").map((one) => one.id),
          loss: [...page.querySelector("#curves polyline").points].map((point) => point.y),
          summary: texts("#summary tr"), config: texts("#config tr"), time: texts("#time text"),
          parts: texts("#partitions rect"), traffic: texts("#traffic figcaption"),
          overflows: page.documentElement.scrollWidth > page.documentElement.clientWidth,
          unpainted: all("polyline").filter((one) => getComputedStyle(one).stroke == "none").length,
          outside: all("svg text, svg rect, svg polyline").filter((one) => {
            const own = one.getBBox(), box = one.ownerSVGElement.viewBox.baseVal;
            return own.x < 0 || own.x + own.width > box.width || own.y + own.height > box.height;
          }).length,
          loads: all("script, link, img, [src], [href]").length,
        }""",
        width,
    )
    assert seen["sections"] == [
        "summary",
        "advice",
        "curves",
        "time",
        "traffic",
        "partitions",
        "config",
    ]
    losses = losses_in(runs[0])
    scale = (seen["loss"][-1] - seen["loss"][0]) / (losses[-1] - losses[0])
    assert scale < 0
    assert seen["loss"] == pytest.approx(
        [seen["loss"][0] + scale * (x - losses[0]) for x in losses], abs=0.5
    )
    assert (
        f"test accuracy{read_events(runs[0], 'done')[0]['test']['accuracy']:.4f}" in seen["summary"]
    )
    assert "fanout4,3" in seen["config"]
    assert "rank 1" in seen["time"]
    parts = read_events(runs[0], "start")[0]["graph"]["parts"]
    assert seen["parts"][:5] == [f"Nodes: {part['nodes']}" for part in parts]
    assert len(seen["traffic"]) == 2
    assert not any(seen[name] for name in ("overflows", "unpainted", "outside", "loads"))


@needs_chromium
def test_runs_are_compared(runs, tmp_path):
    colours = (
        "all('#curves figure:first-child polyline').map((one) => getComputedStyle(one).stroke)"
    )
    seen = look(
        report(tmp_path, *runs), f"[texts('#config thead th'), texts('.differs'), {colours}]"
    )
    assert seen[:2] == [["a.jsonl", "b.jsonl"], ["lr0.010.002"]]
    assert len(set(seen[2])) == 2


@needs_chromium
def test_the_users_text_stays_text(runs, tmp_path):
    text = "\"'></title></svg><script>x</script><b>&amp; {} ü"

    def change(event):
        if event["event"] == "start":
            event["config"][text] = event["device"] = text
            event["graph"] |= {"graph_name": text, "part_method": text}
        if event["event"] == "eval":
            event |= {text: 0.5, "split": text}

    page = report(tmp_path, rewritten(runs[0], tmp_path, change, "<i>.jsonl"))
    seen = look(page, "[page.title, all('script, b').length, texts('td'), texts('figcaption')]")
    assert seen[:2] == ["Squall: <i>.jsonl", 0]
    assert seen[2].count(text) == 2
    assert f"{text} {text}" in seen[3]


def phases(*ranks):
    def change(event):
        for totals, own in zip(event.get("ranks", []), ranks, strict=False):
            totals |= dict.fromkeys(["sampling", "fetching", "backward", "update", "waiting"], 0)
            totals |= {"forward": 1, "remote_inputs": 10, "cache_hits": 1} | own

    return change


ADVICE = {
    "--num-trainers": phases(*[{"waiting": 2, "sampling": 3}] * 2),
    "Raise cache_size": phases(*[{"waiting": 2, "fetching": 3}] * 2),
    "larger batch": phases(*[{"waiting": 2}] * 2),
    "Rank 1 works 1.5 times": phases({}, {"forward": 3}),
    "little was learned": lambda event: event.update(loss=1),
    "use_early_stop": lambda event: event.update(best_step=6),
    "More num_epochs": lambda event: event.update(best_step=24),
    "by random": lambda event: event.get("graph", {}).update(part_method="random"),
    "not finished": lambda event: event["event"] == "done" and event.update(event="other"),
}


@pytest.mark.parametrize("advice", ADVICE)
def test_advice_follows_from_the_figures(advice, runs, tmp_path):
    def calm(event):
        phases({}, {})(event)
        event.update(best_step=18)

    def shown(file):
        return html.unescape(
            re.search('id="advice".*?</section>', report(tmp_path, file).read_text())[0]
        )

    plain = rewritten(runs[0], tmp_path, calm, "plain.jsonl")
    assert advice not in shown(plain)
    assert advice in shown(rewritten(plain, tmp_path, ADVICE[advice]))


def test_a_file_that_was_resaved_or_is_still_growing_gives_the_same_page(runs, tmp_path):
    text, expected = runs[0].read_text(), report(tmp_path, runs[0]).read_text()
    crashed = "".join(text.splitlines(keepends=True)[:9]).replace('"step":3,', '"step":999,')
    for content in (
        text.replace("\n", "\r\n").encode("utf-16"),
        f'{crashed}{text}\n{{"eve'.encode(),
    ):
        (tmp_path / "a.jsonl").write_bytes(content)
        assert report(tmp_path, tmp_path / "a.jsonl").read_text() == expected


def test_a_long_run_makes_a_small_page(tmp_path):
    steps = (
        {"event": "step", "step": i, "loss": 1 / i if i % 7 else None} for i in range(1, 10**5)
    )
    (tmp_path / "long.jsonl").write_text("\n".join(map(json.dumps, steps)))
    assert report(tmp_path, tmp_path / "long.jsonl").stat().st_size < 20_000


@pytest.mark.parametrize(
    ("content", "cause"),
    [("", "no events"), ("step,loss\n", "line 1"), ('{"event":"x"}\n{"a":1}\n', "line 2")],
)
def test_another_kind_of_file_is_refused(content, cause, tmp_path):
    (tmp_path / "m").write_text(content)
    assert_rejected(attempt("report", "m", cwd=tmp_path), cause)
    assert not (tmp_path / "report.html").exists()


def test_the_page_never_replaces_its_source(runs):
    assert_rejected(attempt("report", runs[0], output=runs[0]), "would replace")


def test_the_page_replaces_only_an_earlier_page(runs, tmp_path):
    page = report(tmp_path, runs[0])
    (tmp_path / "link.html").symlink_to("report.html")
    squall("report", *runs, output=tmp_path / "link.html")
    assert "Squall: 2 runs" in page.read_text()
    assert squall("report", *runs, output="/dev/stdout").stdout == page.read_text()
    page.write_text("<!doctype html>mine")
    assert_rejected(attempt("report", runs[0], cwd=tmp_path), "is not a report")
    assert page.read_text() == "<!doctype html>mine"


def test_a_pipe_gets_the_page_and_stays_a_pipe(runs, tmp_path):
    os.mkfifo(tmp_path / "report.html")
    with os.fdopen(os.open(tmp_path / "report.html", os.O_RDONLY | os.O_NONBLOCK), "rb") as pipe:
        fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, 1 << 18)
        assert report(tmp_path, runs[0]).is_fifo()
        assert pipe.read().endswith(b"</html>\n")
