from pathlib import Path

import pytest
import yaml

from loopwatch import __version__
from tests.deploy import dockerfile
from tests.deploy.container import settings_in_container
from tests.deploy.tools import DEPLOY, output_of, tool


@pytest.fixture(scope="module")
def built():
    manifests = output_of(tool("kustomize"), "build", DEPLOY / "kubernetes")
    return {manifest["kind"]: manifest for manifest in yaml.safe_load_all(manifests)}


@pytest.fixture
def pod(built):
    return built["StatefulSet"]["spec"]["template"]["spec"]


@pytest.fixture
def container(pod):
    return pod["containers"][0]


@pytest.fixture
def started_with(built, container):
    assert container["envFrom"] == [{"configMapRef": {"name": built["ConfigMap"]["metadata"]["name"]}}]
    return settings_in_container(container["args"], built["ConfigMap"]["data"])


def test_state_is_on_the_claim_and_credentials_are_files_of_the_secret(built, pod, container, started_with):
    kafka, _, data_dir = started_with
    mounts = {mount["name"]: Path(mount["mountPath"]) for mount in container["volumeMounts"]}
    [claim] = built["StatefulSet"]["spec"]["volumeClaimTemplates"]
    [secret] = [volume for volume in pod["volumes"] if "secret" in volume]

    assert data_dir == mounts[claim["metadata"]["name"]]
    assert kafka.sasl_password_file.parent == kafka.tls_ca_file.parent == mounts[secret["name"]]
    assert kafka.sasl_password is None
    assert pod["enableServiceLinks"] is False


def test_the_probes_reach_the_processor_and_only_a_hang_restarts_it(container, started_with):
    _, settings, _ = started_with

    assert container["ports"] == [{"name": "http", "containerPort": settings.http_port}]
    assert {name: probe["httpGet"] for name, probe in container.items() if name.endswith("Probe")} == {
        "startupProbe": {"path": "/livez", "port": "http"},
        "livenessProbe": {"path": "/livez", "port": "http"},
        "readinessProbe": {"path": "/healthz", "port": "http"},
    }


def test_the_service_lists_every_pod(built):
    service, stateful_set = built["Service"], built["StatefulSet"]["spec"]
    labels = stateful_set["template"]["metadata"]["labels"]

    assert stateful_set["serviceName"] == service["metadata"]["name"]
    assert (service["spec"]["clusterIP"], service["spec"]["publishNotReadyAddresses"]) == ("None", True)
    assert service["spec"]["selector"] == stateful_set["selector"]["matchLabels"] == labels
    assert built["PodDisruptionBudget"]["spec"]["selector"]["matchLabels"] == labels


def test_the_pod_is_confined_and_has_time_to_stop(pod, container):
    identity = pod["securityContext"]

    assert f"{identity['runAsUser']}:{identity['fsGroup']}" == dockerfile.IMAGE["USER"]
    assert identity["runAsNonRoot"] and identity["runAsUser"] != 0
    assert container["securityContext"]["readOnlyRootFilesystem"]
    assert container["resources"]["limits"].keys() == {"cpu", "memory"}
    assert container["image"].endswith(f":{__version__}")
    assert pod["terminationGracePeriodSeconds"] >= 20
