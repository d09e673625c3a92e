import json
import re
import shutil
import subprocess
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import networkx as nx
import pytest
from msgspec.structs import replace
from rich.console import Console

from truefuse.live.addresses import free_addresses
from truefuse.live.node.reports import WRONG_KEY, NodeReport, OpenAlert, Question, answer
from truefuse.live.provision import folders
from truefuse.live.settings import read_settings, write_settings
from truefuse.live.status.asking import Answer
from truefuse.live.status.assessment import assess
from truefuse.report.network.status import view

MONITORING = Path(__file__).parents[2] / "monitoring"
needs_promtool = pytest.mark.skipif(not shutil.which("promtool"), reason="needs promtool")


def report(settings, distrusts="", gone="", alerts=(), silent=False):
    trust = {name: float(name not in [*distrusts, *gone]) for name in settings.links}
    states = {name: "gone" if name in gone else "up" for name in settings.links}
    alerts = [OpenAlert(*alert) for alert in alerts]
    return NodeReport(0.0, 9, silent, {}, trust, states, alerts, [])


def assessed(nodes, down="", everyone=None, **views):
    answers = {
        name: Answer(report(settings, **(everyone or {}) | views.get(name, {})), 0)
        for name, settings in nodes.items()
    }
    status = assess(nodes, answers | dict.fromkeys(down, "no answer"))
    return status, {node.node: node for node in status.nodes}


def test_one_accuser_is_no_finding_nor_are_half(site):
    nodes = site.create("abcde")
    status, found = assessed(nodes, e={"distrusts": "a", "alerts": [("a", "dead", "1")]})
    assert status.sound
    assert (found["a"].accused_by, found["a"].finding) == (["e"], None)
    assert not assessed(nodes, d={"distrusts": "a"}, e={"distrusts": "a"})[1]["a"].finding
    assert not assessed(nodes, "bcd", e={"distrusts": "a"})[1]["a"].finding


def test_a_finding_takes_what_most_say_and_its_own_word_counts_only_against_it(site):
    nodes = site.create("abcde")
    says = {"a": ("offset", "5"), "b": ("offset", "6"), "c": ("offset", "0"), "d": ("dead", "1")}
    status, found = assessed(nodes, **{n: {"alerts": [("e", *said)]} for n, said in says.items()})
    assert (found["e"].finding.kind, found["e"].finding.since) == ("offset", "5")
    assert [node.majority for node in status.nodes] == ["safe"] * 5
    assert not status.sound
    confessed = {n: {"alerts": [("e", "offset", "5")]} for n in "abe"}
    assert assessed(nodes, **confessed)[1]["e"].finding


def test_low_trust_never_makes_a_sensor_faulty(site):
    alerts = {name: {"alerts": [("e", "offset", "5")]} for name in "ab"}
    status, found = assessed(site.create("abcde"), everyone={"distrusts": "e"}, **alerts)
    assert (found["e"].finding.kind, status.sound) == ("distrusted", False)


def test_a_node_cannot_accuse_one_that_it_has_no_link_to(site):
    nodes = site.create(nx.cycle_graph("abcde"))
    _, found = assessed(nodes, **{n: {"alerts": [("a", "dead", "1")]} for n in "bcd"})
    assert (found["a"].accused_by, found["c"].accuses) == (["b"], {})


@pytest.mark.parametrize(
    ("liars", "gone", "majority"),
    [("", "", "safe"), ("", "de", "safe"), ("e", "d", "at risk"), ("de", "", "at risk"),
     ("", "cde", "at risk"), ("de", "c", "lost")],
)  # fmt: skip
def test_a_majority_is_at_risk_when_one_more_liar_would_end_it(site, liars, gone, majority):
    _, found = assessed(site.create("abcde"), gone, {"distrusts": liars, "gone": gone})
    assert found["a"].majority == majority
    assert all(found[name].state == "down" and not found[name].accused_by for name in gone)


def test_a_node_that_only_the_operator_cannot_reach_is_not_down(site):
    assert assessed(site.create("abc"), "c")[1]["c"].state == "unreachable"


def test_what_a_node_says_stays_text(site):
    nodes = site.create(nx.complete_graph(["[red]a", "b", "c"]))
    status, _ = assessed(nodes, everyone={"alerts": [("[red]a", "\x1b[2J[b]", "now")]})
    console = Console(width=100)
    with console.capture() as shown:
        console.print(view(status))
    assert "[red]a: \\x1b[2J[b] since now" in shown.get()


def test_only_the_operator_is_answered_and_an_answer_serves_once(site):
    nodes = site.create("ab")
    a, said = nodes["a"], report(nodes["a"])
    question = Question(a)
    packet = answer(a, question.packet, lambda: said)
    assert question.read(packet) == said
    assert Question(a).read(packet) is None
    assert question.read(question.packet) is None
    for key in (nodes["b"].status_key, a.links["b"].key):
        assert answer(a, Question(replace(a, status_key=key)).packet, None) == WRONG_KEY
    for length in range(len(question.packet)):
        assert answer(a, question.packet[:length], None) == WRONG_KEY


def test_a_format_1_folder_has_a_status_key_that_outlasts_a_change(tmp_path):
    folder = shutil.copytree(Path(__file__).parent / "samples" / "version-1", tmp_path / "a")
    settings = read_settings(folder)
    assert read_settings(folder).status_key == settings.status_key != settings.links["b"].key
    write_settings(folder, replace(settings, links={}))
    assert read_settings(folder).status_key == settings.status_key


def expressions():
    panels = json.loads((MONITORING / "dashboard.json").read_text())["panels"]
    found = [target["expr"] for panel in panels for target in panel["targets"]]
    return [text.replace("$__rate_interval", "5m") for text in found]


@pytest.mark.slow
def test_the_status_of_real_nodes(site, cli, until, tmp_path):
    site.create("abcd", period=0.1)
    office = shutil.copytree(site.folder, tmp_path / "office")
    site.lies["d"] = 5.0
    site.switch_on_sensors()
    (metrics,) = free_addresses(1)
    a = site.launch("a", "--metrics", metrics)
    site.start("bcd")

    def asked():
        done = cli("network", "status", office, "--json")
        assert done.returncode == 3
        return {node["node"]: node for node in json.loads(done.stdout)["nodes"]}

    a.wait_for_line(lambda line: "d" in line["heard"] and line["trust"]["d"] < 0.1)
    found = until(lambda: (nodes := asked())["d"]["finding"] and nodes)
    assert [name for name, node in found.items() if node["finding"]] == ["d"]
    assert (found["a"]["state"], found["a"]["majority"]) == ("up", "at risk")

    served = build_opener(ProxyHandler({})).open(f"http://{metrics}/metrics").read().decode()
    used = " ".join([(MONITORING / "rules.yml").read_text(), *expressions()])
    absent = {name for name in re.findall(r"truefuse_\w+", used) if f"TYPE {name} " not in served}
    assert absent <= {
        "truefuse_broker_connected",
        "truefuse_alert",
        "truefuse_reading",
        "truefuse_sensors",
        "truefuse_stalled_seconds",
    }

    site.running["c"].popen.kill()
    a.wait_for_notice("nothing has come from 'c'")
    folders.rekey(office, "b")
    found = asked()
    assert (found["b"]["state"], found["c"]["state"]) == ("unreachable", "down")
    assert "has other keys" in found["b"]["why"]
    assert "nothing listens" in found["c"]["why"]


@needs_promtool
def test_the_alert_rules():
    command = ["promtool", "test", "rules", "rules-test.yml"]
    done = subprocess.run(command, cwd=MONITORING, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    names = re.findall(r"alert: (\w+)", (MONITORING / "rules.yml").read_text())
    fired = re.findall(r"- alertname: (\w+)", (MONITORING / "rules-test.yml").read_text())
    assert set(names) == set(fired)


@needs_promtool
def test_the_panels_of_rates_have_data_at_the_default_scrape_interval(tmp_path):
    dashboard = (MONITORING / "dashboard.json").read_text().replace("$job", "site")
    rates = [text for text in re.findall(r'"expr": (".*")', dashboard) if "rate(" in text]
    names = {name for text in rates for name in re.findall(r"truefuse_\w+", text)}
    case = {
        "interval": "1m",
        "input_series": [{"series": f'{name}{{job="site"}}', "values": "1+1x9"} for name in names],
        "promql_expr_test": [
            {
                # Unless it is told otherwise, Grafana assumes four scrapes a minute.
                "expr": f"count({json.loads(text).replace('$__rate_interval', '1m')})",
                "eval_time": "8m30s",
                "exp_samples": [{"labels": "{}", "value": 1}],
            }
            for text in rates
        ],
    }
    (tmp_path / "test.yml").write_text(json.dumps({"tests": [case]}))
    assert len(rates) == 2
    subprocess.run(["promtool", "test", "rules", tmp_path / "test.yml"], check=True)


@needs_promtool
def test_the_dashboards_queries_parse(tmp_path):
    rules = [{"record": f"panel{n}", "expr": text} for n, text in enumerate(expressions())]
    (tmp_path / "rules.yml").write_text(json.dumps({"groups": [{"name": "a", "rules": rules}]}))
    subprocess.run(["promtool", "check", "rules", tmp_path / "rules.yml"], check=True)
