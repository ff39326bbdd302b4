import json
import os
import re
from pathlib import Path

import pytest
import yaml

from loopwatch.broker.jars import pinned_jars
from tests.deploy import dockerfile
from tests.deploy.container import settings_in_container
from tests.deploy.tools import ROOT, output_of, tool


def resolved_services(**variables):
    command = tool("docker-compose"), "--env-file", os.devnull, "config", "--format", "json"
    return json.loads(output_of(*command, cwd=ROOT, env=os.environ | variables))["services"]


@pytest.fixture(scope="module")
def services():
    return resolved_services(KAFKA_HOST_PORT="29092")


def mounted(service, path):
    """The file of this repository that the service sees at `path`."""
    [mount] = [mount for mount in service["volumes"] if Path(path).is_relative_to(mount["target"])]
    return Path(mount["source"], Path(path).relative_to(mount["target"]))


def mounted_yaml(service, path):
    return yaml.safe_load(mounted(service, path).read_text())


def test_every_service_is_pinned_checked_kept_and_on_loopback(services):
    assert services.keys() == {"kafka", "processor", "prometheus", "grafana"}
    for name, service in services.items():
        is_ours = name == "processor"
        assert re.search(r":v?\d+\.\d+\.\d+", dockerfile.IMAGE["FROM"] if is_ours else service["image"])
        assert dockerfile.HEALTH_CHECK if is_ours else service["healthcheck"]["test"]
        assert any(mount["type"] == "volume" for mount in service["volumes"])
        assert all(Path(mount["source"]).exists() for mount in service["volumes"] if mount["type"] == "bind")
        assert {port["host_ip"] for port in service["ports"]} == {"127.0.0.1"}


def test_kafka_is_the_release_that_the_tests_run(services):
    version = services["kafka"]["image"].removeprefix("apache/kafka:")

    assert f"kafka_2.13:{version}" in str(pinned_jars())


def test_kafka_advertises_an_address_that_works_on_each_network(services):
    kafka = services["kafka"]
    listening, advertised = (
        dict(listener.split("://") for listener in kafka["environment"][name].split(","))
        for name in ("KAFKA_LISTENERS", "KAFKA_ADVERTISED_LISTENERS")
    )
    [port] = kafka["ports"]

    assert advertised["HOST"] == f"{port['host_ip']}:{port['published']}" == "127.0.0.1:29092"
    assert listening["HOST"] == f":{port['target']}"
    assert advertised["CONTAINERS"] == f"kafka{listening['CONTAINERS']}"
    assert advertised["CONTAINERS"] == services["processor"]["environment"]["LOOPWATCH_BROKER"]


def test_processors_take_their_settings_can_be_scaled_and_are_found(services):
    processor = services["processor"]
    _, settings, data_dir = settings_in_container(processor.get("command"), processor["environment"])
    [job] = mounted_yaml(services["prometheus"], "/etc/prometheus/prometheus.yml")["scrape_configs"]
    [discovery] = job["dns_sd_configs"]

    assert [mount["target"] for mount in processor["volumes"]] == [str(data_dir)]
    assert "container_name" not in processor
    assert not any(port.get("published") for port in processor["ports"])
    assert (discovery["names"], discovery["port"]) == (["processor"], settings.http_port)
    assert settings.http_host == "0.0.0.0"


def test_grafana_finds_prometheus_and_the_dashboard(services):
    grafana, folder = services["grafana"], "/etc/grafana/provisioning"
    [source] = mounted_yaml(grafana, f"{folder}/datasources/prometheus.yml")["datasources"]
    [provider] = mounted_yaml(grafana, f"{folder}/dashboards/loopwatch.yml")["providers"]
    home = mounted(grafana, grafana["environment"]["GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH"])

    assert source["url"] == f"http://prometheus:{services['prometheus']['ports'][0]['target']}"
    assert list(mounted(grafana, provider["options"]["path"]).iterdir()) == [home]


def test_prometheus_serves_the_runbook_at_the_address_that_alerts_give(services):
    prometheus = services["prometheus"]
    options = dict(option.split("=", 1) for option in prometheus["command"])

    assert mounted(prometheus, options["--config.file"]).is_file()
    assert (mounted(prometheus, options["--web.user-assets"]) / "runbook.html").is_file()
    assert options["--web.external-url"] == f"http://127.0.0.1:{prometheus['ports'][0]['published']}"
