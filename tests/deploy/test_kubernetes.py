import kubernetes_validate
import pytest
import yaml

from app.api.access import OPEN_PATHS
from app.runtime.launch import _GRACE_SECONDS
from tests.deploy.deployment import ROOT, commands_in, instructions, output_of, tool

WORKLOADS = {
    ("Deployment", "neuralcb-api"): "serve",
    ("Deployment", "neuralcb-worker"): "worker",
    ("Job", "neuralcb-migrate"): "migrate",
}
API = ("Deployment", "neuralcb-api")


@pytest.fixture(scope="module")
def objects():
    built = yaml.safe_load_all(output_of(tool("kustomize"), "build", ROOT / "deploy/kubernetes"))
    return {(each["kind"], each["metadata"]["name"]): each for each in built}


def pod_and_container(workload):
    pod = workload["spec"]["template"]["spec"]
    (only,) = pod["containers"]
    return pod, only


def variables(spec):
    return {each["name"]: each.get("value", "from the secret") for each in spec["env"]}


@pytest.mark.parametrize("version", ["1.30", "1.36"])
def test_every_object_fits_the_schema_with_no_unknown_field(objects, version):
    for each in objects.values():
        assert kubernetes_validate.validate(each, version, strict=True) == version


@pytest.mark.parametrize(("workload", "expected"), WORKLOADS.items(), ids=WORKLOADS.values())
def test_a_pod_runs_a_real_command_on_the_shared_database(objects, container, workload, expected):
    pod, spec = pod_and_container(objects[workload])
    command, config = container(spec["args"], variables(spec))
    assert (command, config.database_url) == (expected, "from the secret")
    assert pod["enableServiceLinks"] is False  # or Kubernetes sets NEURALCB_PORT to a URL


@pytest.mark.parametrize("workload", WORKLOADS, ids=WORKLOADS.values())
def test_a_pod_runs_as_the_images_user_and_can_write_only_scratch(objects, workload):
    pod, spec = pod_and_container(objects[workload])
    assert instructions("USER") == ["{runAsUser}:{runAsGroup}".format(**pod["securityContext"])]
    assert spec["securityContext"]["readOnlyRootFilesystem"]
    (mount,) = spec["volumeMounts"]
    assert mount["mountPath"] == "/tmp"
    assert pod["volumes"] == [{"name": mount["name"], "emptyDir": {}}]


def test_the_documented_secret_has_every_key_that_pods_ask_for(objects):
    (documented,) = commands_in("Kubernetes")
    for workload in WORKLOADS:
        for variable in pod_and_container(objects[workload])[1]["env"]:
            if reference := variable.get("valueFrom", {}).get("secretKeyRef"):
                assert f"secret generic {reference['name']} " in documented
                assert f"--from-literal={reference['key']}=" in documented


def test_the_service_and_the_probes_reach_the_api(objects, container, server):
    _, spec = pod_and_container(objects[API])
    _, config = container(spec["args"], variables(spec))
    assert config.api_key  # or it would refuse to listen beyond loopback
    ports = {port["name"]: port["containerPort"] for port in spec["ports"]}
    assert [ports[port["targetPort"]] for port in objects["Service", "neuralcb"]["spec"]["ports"]] == [config.port]
    for kind in ("startupProbe", "readinessProbe", "livenessProbe"):
        probe = spec[kind]["httpGet"]
        assert ports[probe["port"]] == config.port
        assert probe["path"] in OPEN_PATHS  # a probe has no key
        assert server.http.get(probe["path"]).status_code == 200


def test_the_service_budget_and_autoscaler_mean_the_api_alone(objects):
    labels = {workload: objects[workload]["spec"]["template"]["metadata"]["labels"] for workload in WORKLOADS}
    for selector in (
        objects["Service", "neuralcb"]["spec"]["selector"],
        objects["PodDisruptionBudget", "neuralcb-api"]["spec"]["selector"]["matchLabels"],
    ):
        assert [workload for workload in WORKLOADS if selector.items() <= labels[workload].items()] == [API]
    scaled = objects["HorizontalPodAutoscaler", "neuralcb-api"]["spec"]["scaleTargetRef"]
    assert (scaled["kind"], scaled["name"]) == API


def test_an_api_pod_is_given_time_to_finish_its_requests(objects):
    pod, spec = pod_and_container(objects[API])
    _, pause_seconds = spec["lifecycle"]["preStop"]["exec"]["command"]
    assert pod["terminationGracePeriodSeconds"] > int(pause_seconds) + _GRACE_SECONDS
