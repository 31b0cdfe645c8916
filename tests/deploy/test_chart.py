"""What the chart renders, and what it refuses."""

import json
import re
import tomllib

import pytest
import yaml
from typer.main import get_command

from baccarat.api.access import Role, new_api_key
from baccarat.cli.main import build_app
from baccarat.store.location import MAX_SCHEMA_LENGTH
from tests.deploy.helm import CHART, DEPLOY, LEAST_VALUES
from tests.docs.pages import read
from tests.support.programs import CHECKOUT
from tests.support.release import released
from tests.support.witnesses import Witness, policy_text

PRODUCTION = ("--values", DEPLOY / "examples/production.yaml")
EVERYTHING = {
    **LEAST_VALUES,
    "image": {"repository": "images.example:5000/baccarat", "digest": f"sha256:{'0' * 64}", "pullSecrets": ["pull"]},
    "database": {"schema": "north", "parameters": {"options": "-c work_mem=8MB"}},
    "tables": '[tables.a]\ngame = "three-card"\n',
    "witnessPolicy": policy_text([Witness("ann", port=7380)], 1),
    "witnessCallsPerDay": 8_640_000,
    "acceptRecoveries": ["01234567-0123-7123-8123-0123456789ab"],
    "serve": {
        "maxQueued": 1_000_000,
        "corsOrigins": ["https://casino.example"],
        "otlpEndpoint": "http://collector:4317",
        "spread": "DoNotSchedule",
        "env": {"BACCARAT_LOG_LEVEL": "error"},
    },
    "service": {"type": "NodePort", "annotations": {"a": "b"}},
    "tls": {"secret": "server", "ca": {"secret": "ca"}, "clientCa": {"secret": "ca"}},
    "monitor": {"tlsSecret": "monitor"},
    "wallet": {"url": "https://wallet.example/hub88", "ca": {"secret": "ca"}, "allowHttp": True, "lateBetSeconds": 0},
    "networkPolicy": {
        "egress": [{"to": [{"ipBlock": {"cidr": "192.0.2.0/24"}}], "ports": [{"port": 5432}]}],
        "walletEgress": [{"to": [{"ipBlock": {"cidr": "198.51.100.7/32"}}], "ports": [{"port": 443}]}],
        "witnessEgress": [{"to": [{"ipBlock": {"cidr": "203.0.113.0/24"}}], "ports": [{"port": 7380}]}],
    },
    "pods": {
        "labels": {"team": "games"},
        "annotations": {"a": "b"},
        "nodeSelector": {"pool": "games"},
        "tolerations": [{"key": "games", "operator": "Exists"}],
        "securityContext": {"runAsUser": None, "runAsGroup": None, "fsGroup": None},
    },
}


def pods(objects):
    """Each pod's spec, by its container's name."""
    specs = [each["spec"] for (kind, _), each in objects.items() if kind in ("Deployment", "Job", "CronJob")]
    found = [spec.get("jobTemplate", {"spec": spec})["spec"]["template"]["spec"] for spec in specs]
    return {pod["containers"][0]["name"]: pod for pod in found}


def variables(pod):
    return {each["name"]: each.get("value") for each in pod["containers"][0]["env"]}


def test_the_api_server_takes_every_option_under_the_longest_name(helm):
    # The Prometheus Operator's two kinds are not installed here, and no node runs the migration.
    without = ("--set", "serviceMonitor.enabled=false,alerts.enabled=false", "--no-hooks")
    done = helm.run("install", "r" * 53, CHART, *PRODUCTION, *without, values=EVERYTHING)
    assert done.stderr == ""
    kinds = set(re.findall(r"^kind: (\w+)", helm.run("get", "manifest", "r" * 53).stdout, re.MULTILINE))
    assert kinds >= {"Ingress", "HorizontalPodAutoscaler", "NetworkPolicy", "PodDisruptionBudget"}
    assert "Secret" not in kinds
    helm.run("lint", "--strict", CHART, *PRODUCTION, values=EVERYTHING)


def test_it_works_on_an_ipv6_cluster(helm):
    serve = variables(pods(helm.render(LEAST_VALUES | {"database": {"host": "fd00::5"}}))["serve"])
    assert "@[fd00::5]:5432/" in serve["BACCARAT_DATABASE_URL"]
    assert [value[:5] for name, value in serve.items() if name.endswith("_LISTEN")] == ["[::]:"] * 3


def test_every_variable_is_a_setting_of_its_command(helm):
    commands = get_command(build_app()).commands
    rendered = pods(helm.render(EVERYTHING, *PRODUCTION))
    for name, pod in rendered.items():
        assert set(variables(pod)) <= {"PGPASSWORD", *(each.envvar for each in commands[name].params)}, name
    serve = variables(rendered["serve"])
    assert (serve["BACCARAT_MAX_QUEUED"], serve["BACCARAT_LOG_LEVEL"]) == ("1000000", "error")
    assert serve["BACCARAT_DATABASE_URL"].endswith("&options=-c%20work_mem%3D8MB")


@pytest.mark.parametrize("schema", ["no", "a" * MAX_SCHEMA_LENGTH, "", None])
def test_the_schema_reaches_every_pod_that_has_the_database(helm, schema):
    rendered = pods(helm.render(LEAST_VALUES | {"database": {"host": "a", "schema": schema}}))
    found = {
        name: variables(pod)["BACCARAT_SCHEMA"] for name, pod in rendered.items() if "BACCARAT_SCHEMA" in variables(pod)
    }
    assert found == (dict.fromkeys(("migrate", "serve", "audit", "recover"), schema) if schema else {})


def test_the_values_of_1_1_can_be_reused_once_they_do_not_ask_to_activate(helm):
    # No node runs the migration.
    old, upgrade = released("1.1").folder / "deploy/chart", ("upgrade", "baccarat", CHART, "--no-hooks")
    helm.run("install", "baccarat", old, "--no-hooks", values=LEAST_VALUES | {"migrate": {"activate": True}})
    assert "migrate.activate: it is gone" in helm.run(*upgrade, "--reuse-values", expect=1).stderr
    helm.run(*upgrade, "--reuse-values", "--set", "migrate.activate=false")
    assert f'hashes.txt: "{LEAST_VALUES["apiKeyHashes"][0]}"' in helm.run("get", "manifest", "baccarat").stdout
    assert 'command: ["baccarat","migrate"]' in helm.run("get", "hooks", "baccarat").stdout


def test_on_citus_the_database_is_distributed_after_the_migration_and_recovered_by_its_owner(helm):
    plain, citus = (helm.render(LEAST_VALUES, *more) for more in ([], ["--values", DEPLOY / "examples/citus.yaml"]))
    assert pods(citus).keys() - pods(plain).keys() == {"distribute"}
    assert pods(citus)["distribute"]["containers"][0]["command"] == ["baccarat", "distribute", "--shards=32"]
    hooks = [citus["Job", f"baccarat-{name}"]["metadata"]["annotations"] for name in ("migrate", "distribute")]
    assert [hook["helm.sh/hook-weight"] for hook in hooks] == ["0", "1"]
    for rendered, name, role in [
        (plain, "recover", "serve"),
        (citus, "recover", "migrate"),
        (citus, "distribute", "migrate"),
    ]:
        assert f"//baccarat_{role}@" in variables(pods(rendered)[name])["BACCARAT_DATABASE_URL"]


def test_only_replicas_reach_the_wallet_and_only_if_there_is_one(helm):
    rendered = helm.render(EVERYTHING, *PRODUCTION)
    policy, serve = rendered["NetworkPolicy", "baccarat-wallet"]["spec"], pods(rendered)["serve"]
    assert policy["podSelector"] == rendered["Deployment", "baccarat"]["spec"]["selector"]
    assert policy["egress"] == EVERYTHING["networkPolicy"]["walletEgress"]
    mounts = {each["name"]: each["mountPath"] for each in serve["containers"][0]["volumeMounts"]}
    files = {
        f"{mounts[each['name']]}/{each['secret']['items'][0]['path']}" for each in serve["volumes"] if "secret" in each
    }
    assert {variables(serve)[f"BACCARAT_WALLET_{name}"] for name in ("KEY_FILE", "CA")} <= files
    for pod in (serve, pods(rendered)["recover"]):
        assert variables(pod)["BACCARAT_WALLET_LATE_BET_SECONDS"] == "0"
    assert "wallet" not in json.dumps(list(helm.render(LEAST_VALUES).values())).lower()


def test_the_replicas_get_the_witness_policy_and_may_reach_its_witnesses(helm):
    rendered = helm.render(EVERYTHING, *PRODUCTION)
    deployment, serve = rendered["Deployment", "baccarat"]["spec"], pods(rendered)["serve"]
    assert rendered["NetworkPolicy", "baccarat-witnesses"]["spec"] == {
        "podSelector": deployment["selector"],
        "policyTypes": ["Egress"],
        "egress": EVERYTHING["networkPolicy"]["witnessEgress"],
    }
    folder, _, file = variables(serve)["BACCARAT_WITNESS_POLICY"].rpartition("/")
    [mount] = [each["name"] for each in serve["containers"][0]["volumeMounts"] if each["mountPath"] == folder]
    [name] = [each["configMap"]["name"] for each in serve["volumes"] if each["name"] == mount]
    assert rendered["ConfigMap", name]["data"][file] == EVERYTHING["witnessPolicy"]
    assert variables(serve)["BACCARAT_WITNESS_CALLS_PER_DAY"] == "8640000"
    unlimited = pods(helm.render(EVERYTHING | {"witnessCallsPerDay": None}, *PRODUCTION))["serve"]
    assert "BACCARAT_WITNESS_CALLS_PER_DAY" not in variables(unlimited)
    changed = helm.render(EVERYTHING | {"witnessPolicy": policy_text([Witness("bob", port=7380)], 1)}, *PRODUCTION)
    assert changed["Deployment", "baccarat"]["spec"]["template"] != deployment["template"]
    for values in ({}, {"witnessPolicy": None}):
        assert "witness" not in json.dumps(list(helm.render(LEAST_VALUES | values).values())).lower()


def test_api_keys_are_a_mounted_file_that_no_pod_depends_on(helm):
    hashes = [new_api_key(role, "ann")[1] for role in Role]
    few, many, apart = (
        helm.render(LEAST_VALUES | values)
        for values in ({}, {"apiKeyHashes": hashes}, {"apiKeyHashes": [], "apiKeyHashSecret": "staff"})
    )
    assert [name for name in many if many[name] != few[name]] == [("ConfigMap", "baccarat-api-keys")]
    assert many["ConfigMap", "baccarat-api-keys"]["data"]["hashes.txt"].splitlines() == hashes
    serve = pods(apart)["serve"]
    folder, _, file = variables(serve)["BACCARAT_API_KEY_HASH_FILE"].rpartition("/")
    [mount] = [each for each in serve["containers"][0]["volumeMounts"] if each["mountPath"] == folder]
    [secret] = [each["secret"] for each in serve["volumes"] if each["name"] == mount["name"]]
    assert (secret["secretName"], secret["items"], mount.get("subPath"), file) == ("staff", [], None, "hashes.txt")


def test_each_pod_gets_only_its_own_secrets(helm):
    rendered = pods(helm.render(EVERYTHING, *PRODUCTION))
    named = re.compile(r'"(?:secretName|secretKeyRef": \{"name)": "(.+?)"')
    assert {name: set(named.findall(json.dumps(pod))) - {"baccarat-db-ca"} for name, pod in rendered.items()} == {
        "serve": {"baccarat-keys", "baccarat-db-serve", "baccarat-wallet", "server", "ca"},
        "recover": {"baccarat-keys", "baccarat-db-serve"},
        "migrate": {"baccarat-db-migrate"},
        "audit": {"baccarat-db-audit"},
        "monitor": {"monitor", "ca"},
    }
    assert [name for name, pod in rendered.items() if pod["automountServiceAccountToken"]] == ["monitor"]
    assert all(pod["containers"][0]["securityContext"]["readOnlyRootFilesystem"] for pod in rendered.values())


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"replicas": 2}, "'replicas' not allowed"),
        ({"serve": {"drainSeconds": 601}}, "/serve/drainSeconds"),
        ({"serve": {"logLevel": "debug"}}, "'info', 'warning', 'error'"),
        ({"image": {"repository": "baccarat:1"}}, "/image/repository"),
        ({"database": {"host": "postgresql://primary"}}, "/database/host"),
        ({"database": {"host": "a", "schema": "North"}}, "/database/schema"),
        ({"database": {"host": "a", "schema": "pg_temp"}}, "/database/schema"),
        ({"database": {"host": "a", "schema": "a" * (MAX_SCHEMA_LENGTH + 1)}}, "/database/schema"),
        ({"apiKeyHashes": [f"baccarat_play_{'0' * 64}"]}, "/apiKeyHashes/0"),
        ({"apiKeyHashSecret": "staff"}, "apiKeyHashSecret: it takes the place of apiKeyHashes"),
        ({"publicKeys": ["keys.txt"]}, "/publicKeys/0"),
        ({"networkPolicy": {"clients": [{"namespace": "a"}]}}, "/networkPolicy/clients/0"),
        ({"tls": {"secret": "a", "clientCa": {"secret": "b"}}}, "monitor.tlsSecret: with mutual TLS"),
        ({"tls": {"ca": {"secret": "b"}}}, "tls.secret: "),
        ({"ingress": {"enabled": True, "host": "a"}}, "networkPolicy.clients: "),
        ({"serviceMonitor": {"enabled": True}}, "networkPolicy.scrapers: "),
        ({"wallet": None}, "missing property 'wallet'"),
        ({"wallet": {"url": "https://us:secret@wallet.example"}}, "/wallet/url"),
        ({"wallet": {"url": "https://a"}, "networkPolicy": {"egress": [{}]}}, "networkPolicy.walletEgress: "),
        ({"witnessPolicy": "quorum a", "networkPolicy": {"egress": [{}]}}, "networkPolicy.witnessEgress: "),
        ({"witnessPolicy": "policy.txt"}, "witnessPolicy: it has no quorum line"),
        ({"autoscaling": {"maxReplicas": 2}}, "autoscaling.maxReplicas: "),
    ],
)
def test_a_bad_value_is_named(helm, change, complaint):
    assert complaint in helm.run("template", "baccarat", CHART, values=LEAST_VALUES | change, expect=1).stderr


def test_all_that_is_missing_is_named_at_once(helm):
    complaints = helm.run("template", "baccarat", CHART, expect=1).stderr
    named = re.findall(r"^- ([\w.]+): ", complaints, re.MULTILINE)
    assert named == ["image.repository", "database.host", "publicKeys", "apiKeyHashes"]


def test_the_guides_install_command_renders(helm):
    [command] = re.findall(
        r"^helm upgrade --install (.+?)\n```", read("docs/operator/operations.md"), re.MULTILINE | re.DOTALL
    )
    names = re.findall(r"--set(?:-string)? \"?([\w.]+)", command)
    examples = {"publicKeys": LEAST_VALUES["publicKeys"][0], "apiKeyHashes": LEAST_VALUES["apiKeyHashes"][0]}
    settings = [f"{name}={{{examples[name]}}}" if name in examples else f"{name}=example" for name in names]
    assert ("Deployment", "baccarat") in helm.render(None, "--set", ",".join(settings))


def test_the_cloudnative_pg_example_has_the_charts_roles_and_secrets():
    cluster = yaml.safe_load((DEPLOY / "examples/cloudnative-pg.yaml").read_text())["spec"]
    first = cluster["bootstrap"]["initdb"]
    roles = {role["name"]: role["passwordSecret"]["name"] for role in cluster["managed"]["roles"]}
    database = yaml.safe_load((CHART / "values.yaml").read_text())["database"]
    assert first["database"] == database["name"]
    assert roles | {first["owner"]: first["secret"]["name"]} == {
        database[role]["user"]: database[role]["secret"] for role in ("migrate", "serve", "audit")
    }


def test_cloudnative_pg_switches_over_for_an_update_and_follows_each_password():
    cluster = yaml.safe_load((DEPLOY / "examples/cloudnative-pg.yaml").read_text())["spec"]
    assert cluster["primaryUpdateMethod"] == "switchover"
    [labelled] = re.findall(
        r"^kubectl label secret (.+) cnpg.io/reload=true$", read("docs/operator/operations.md"), re.M
    )
    secrets = [role["passwordSecret"] for role in cluster["managed"]["roles"]] + [
        cluster["bootstrap"]["initdb"]["secret"]
    ]
    assert set(labelled.split()) == {each["name"] for each in secrets}


def test_the_chart_is_for_this_release():
    project = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]
    assert yaml.safe_load((CHART / "Chart.yaml").read_text())["appVersion"] == project["version"]
