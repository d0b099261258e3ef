"""The alert rules, by promtool."""

import subprocess
from pathlib import Path

import yaml

FOLDER = Path(__file__).parents[2] / "ops" / "prometheus"


def test_each_alert_fires_when_it_should_and_only_then(prometheus_tools):
    cases = FOLDER / "alerts_test.yml"
    subprocess.run([prometheus_tools / "promtool", "test", "rules", cases], check=True)

    groups = yaml.safe_load((FOLDER / "alerts.yml").read_text())["groups"]
    alerts = [rule["alert"] for group in groups for rule in group["rules"]]
    assert [alert for alert in alerts if f'alertname="{alert}"' not in cases.read_text()] == []
