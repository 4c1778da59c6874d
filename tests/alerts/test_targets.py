import shlex
import subprocess
import sys
import time

import pytest
from msgspec.structs import replace
from standardwebhooks import Webhook, WebhookVerificationError

from eigenstream.detection.results import Cause
from eigenstream_store.errors import SetupError
from eigenstream_workers.alerts.configuration import make_target, read_targets
from eigenstream_workers.alerts.notices import trial_notice
from tests.support.alerts import SECRET, NotifierProcess, blocks
from tests.support.service import free_port, run, wait_for


def test_an_incident_fires_and_resolves_in_alertmanager(plant, alertmanager, pager):
    labels = {
        "job": "node",
        "instance": "web-1:9100",
        "service.name": "shop",
        "stream": "theirs",
        "9": "",
        "é": "x",
    }
    with plant.notifying(am={"type": "alertmanager", "url": alertmanager.url, "hold_s": 0}):
        incident = plant.open("web-1", labels=labels)
        (alert,) = wait_for(lambda: pager.paged("firing"))
        alertmanager.stop()
        alertmanager.start()
        wait_for(alertmanager.firing, what="the alert to be repeated")
        wait_for(lambda: len(pager.paged("firing")) == 2)
        plant.resolve(incident)
        wait_for(lambda: pager.paged("resolved", incident=incident.id))
    assert alert["labels"] == {
        "alertname": "EigenstreamAnomaly",
        "stream": "web-1",
        "incident": incident.id,
        "job": "node",
        "instance": "web-1:9100",
        "service_name": "shop",
        "exported_stream": "theirs",
        "_": "x",
    }
    assert "temperature: 81.5, expected 64.25 (70% of the error)" in alert["annotations"]["description"]
    assert alert["generatorURL"] == f"https://eigenstream.example.com/#/incidents/{incident.id}"
    assert not alertmanager.firing()


@pytest.mark.parametrize(("age_s", "labels"), [(7200, {"late": "true"}), (0, {}), (-7200, {})])
def test_a_fault_that_is_over_on_arrival_still_pages(plant, alertmanager, pager, age_s, labels):
    plant.resolve(plant.open("pump", age_s))
    table = {
        "type": "alertmanager",
        "url": f"{alertmanager.url}/api/v2/alerts",
        "hold_s": 3,
        "late_hold_s": 3,
    }
    with plant.notifying(am=table):
        wait_for(lambda: pager.paged("firing", **labels))
    with plant.notifying(am=table):  # the held resolution survives a restart
        wait_for(lambda: pager.paged("resolved", **labels))


def test_the_documented_file_routes_by_name_kind_and_label(plant, alertmanager, pager, receiver, tmp_path):
    hook, chat = receiver(), receiver()
    text = blocks("alerts.md", "toml")[0].replace("http://127.0.0.1:9093", alertmanager.url)
    (file := tmp_path / "alerts.toml").write_text(text.replace("https://maintenance.example.com", hook.url))
    variables = {"WEBHOOK_SECRET": SECRET, "SLACK_URL": chat.url}
    with NotifierProcess(tmp_path, plant.url, "--alerts", file, env=variables):
        plant.wait_for_enrolment()
        plant.open("pump-1")
        plant.open("pump-2", kind="silence", causes=(), peak_score=None)
        plant.open("test-1", labels={"site": "north"})
        wait_for(lambda: not any(plant.backlog().values()))
    wait_for(lambda: len(pager.paged("firing", severity="page")) == 2)
    assert {(each["labels"]["stream"], each["labels"]["alertname"]) for each in alertmanager.firing()} == {
        ("pump-1", "EigenstreamAnomaly"),
        ("pump-2", "EigenstreamSilence"),
    }
    exec(blocks("alerts.md", "python")[0], page := {})
    assert [page["receive"](SECRET, each.body, each.headers) for each in hook.accepted] == [
        ("incident.opened", "pump-1", ["temperature", "flow"])
    ]
    assert [each.json["text"].split("\n")[0] for each in chat.accepted] == [
        "`test-1` is behaving unusually, mostly in `temperature`"
    ]


def test_the_documented_test_alert_pages(alertmanager, pager):
    command = blocks("alerts.md", "sh")[0].splitlines()[0].replace("http://127.0.0.1:9093", alertmanager.url)
    result = run(*shlex.split(command, comments=True)[1:])
    assert (result.returncode, result.stdout) == (0, "alertmanager: delivered.\n")
    wait_for(lambda: pager.paged("firing", alertname="EigenstreamTest"))


def test_a_test_alert_says_which_target_failed(receiver):
    hook, closed = receiver(), f"http://127.0.0.1:{free_port()}/hush"
    result = run("alert", "--webhook-url", hook.url, "--webhook-secret", SECRET, "--slack-url", closed)
    assert (result.returncode, result.stdout) == (1, "webhook: delivered.\n")
    assert result.stderr == "slack: failed, as the connection was refused.\n"
    assert hook.accepted[0].json["type"] == "incident.test"


def test_either_secret_verifies_while_one_replaces_the_other():
    newer = "whsec_" + "bmV3" * 8
    target = make_target("a", {"type": "webhook", "url": "http://localhost", "secret": f"{SECRET} {newer}"})
    post = target.compose([trial_notice("pump", "http://localhost")], time.time())
    assert Webhook(SECRET).verify(post.body, post.headers) == Webhook(newer).verify(post.body, post.headers)
    with pytest.raises(WebhookVerificationError):
        Webhook("whsec_" + "b2xk" * 8).verify(post.body, post.headers)


def test_names_stay_text_in_slack():
    notice = trial_notice("` <!channel> @here *a* & <http://localhost|b>", "http://localhost")
    incident = replace(notice.incident, causes=(Cause("a\n# b`", 1, 2, 1),), labels={"k": "<@U1>"})
    target = make_target("a", {"type": "slack", "url": "http://localhost"})
    body = target.compose([type(notice)("opened", incident, False, "http://localhost")], 0).body.decode()
    assert "`' &lt;!channel&gt; @here *a* &amp; &lt;http://localhost|b&gt;` is behaving" in body
    assert "`a # b'`: 2, expected 1" in body
    assert body.count("<") == 1


@pytest.mark.parametrize(
    ("observed", "expected", "text"),
    [
        (1_000_003.0, 1_000_001.5, "1,000,003, expected 1,000,001.5"),
        (8.2e9, 1.234567e9, "8,200,000,000, expected 1,234,567,000"),
        (0.000123456, 0.0, "0.0001235, expected 0"),
        (1.7e308, -1.7e308, "1.7e+308, expected -1.7e+308"),
    ],
)
def test_readings_can_be_told_apart(observed, expected, text):
    notice = trial_notice("pump", "http://localhost")
    notice.incident.causes, notice.incident.started_at = (Cause("x", 1, observed, expected),), 1e18
    assert notice.details()[0] == f"x: {text} (100% of the error)"


def test_a_message_blames_no_feature_with_a_tiny_share():
    notice = trial_notice("pump", "http://localhost")
    notice.incident.causes = (Cause("flow", 0.9, 1, 2), Cause("amps", 0.09, 1, 2), Cause("volts", 0.01, 1, 2))
    assert [line.split(":")[0] for line in notice.details()[:-1]] == ["flow", "amps"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[targets.a]\ntype = "slack"\nurl = "hooks.example.com/hush"', "should start with http"),
        ('[targets.a]\ntype = "slack"\nurl = "http://a:hush/"', "should start with http"),
        ('[targets.a]\ntype = "slack"\nurl = hush', "not valid TOML.*line 3"),
        ('[targets.a]\nurl = "http://hush"', "`type` should be"),
        ('[targets.a]\ntype = "hush"\nurl = "http://a"', "`type` should be"),
        ('[targets.a]\ntype = "slack"\nurl = "http://hush"\nstream = ["a"]', "unknown field `stream`"),
        ('[targets.a]\ntype = "slack"\nurl = "http://hush"\nstreams = "a"', "Expected `array`.*`streams`"),
        ('[targets.a]\ntype = "slack"\nurl = "http://a"\nheaders = {A = "hush\\n"}', "`headers"),
        ('[targets.a]\ntype = "webhook"\nurl = "http://a"\nsecret = "hush"', "at least 16 bytes"),
        ('[targets.a]\ntype = "slack"\nurl = "${NOT_SET_ANYWHERE}"', "variable NOT_SET_ANYWHERE"),
        ('[[targets]]\ntype = "slack"', r"\[targets.NAME\]"),
        ("", r"\[targets.NAME\]"),
        ('[target.a]\ntype = "slack"', r"\[targets.NAME\]"),
    ],
)
def test_a_mistake_is_named_and_no_value_is_shown(tmp_path_factory, text, message):
    (file := tmp_path_factory.mktemp("bad") / "alerts.toml").write_text(text)
    with pytest.raises(SetupError, match=message) as raised:
        read_targets(file)
    assert "hush" not in str(raised.value)


def test_a_file_from_notepad_reads_the_same(tmp_path):
    text = '[targets.a]\ntype = "slack"\nurl = "http://localhost"\nstreams = ["kühler-*"]\n'
    (file := tmp_path / "alerts.toml").write_text(text, "utf-8-sig", newline="\r\n")
    assert read_targets(file)["a"].takes_stream("kühler-1")


def test_the_notifier_loads_no_models():
    code = "import sys, eigenstream_workers.alerts.notifier; print({'torch', 'sklearn'} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
