"""What users can depend on, each kind as a set of lines. They come from a checkout's files and commands."""

import json
import tomllib
from pathlib import Path

import yaml

from tests.support import podwright

INPUTS = Path(__file__).parent / "inputs"
PLUGINS = "integrations/*/plugin.yaml"
REPORT_FORMATS = ("json", "sarif", "policyreport", "openreports")


def run(arguments, kubeconfig="/nonexistent"):
    return podwright(*arguments.split(), kubeconfig=kubeconfig, cwd=INPUTS)


def fields(value, at):
    """The path and type of every field."""
    if isinstance(value, dict):
        return {at}.union(*(fields(child, f"{at}.{key}") for key, child in value.items()))
    if isinstance(value, list):
        return {at}.union(*(fields(child, f"{at}[]") for child in value))
    return {f"{at}: {'number' if type(value) in (int, float) else type(value).__name__}"}


def schema_keys(schema, root, at):
    """The path of every key in a JSON schema, and each value that it lists."""
    if "$ref" in schema:
        *_, section, name = schema["$ref"].split("/")
        schema = root[section][name]
    lines = {at} | {f"{at}={choice}" for choice in schema.get("enum", ())}
    for key, child in schema.get("properties", {}).items():
        lines |= schema_keys(child, root, f"{at}.{key}")
    if isinstance(schema.get("additionalProperties"), dict):
        lines |= schema_keys(schema["additionalProperties"], root, f"{at}.*")
    return lines


def entry_points(checkout):
    project = tomllib.loads((checkout / "pyproject.toml").read_text())["project"]
    scripts = {f"script {name}" for name in project["scripts"]}
    hooks = yaml.safe_load((checkout / ".pre-commit-hooks.yaml").read_text())
    plugins = {f"Helm plugin {yaml.safe_load(each.read_text())['name']}" for each in checkout.glob(PLUGINS)}
    return scripts | {f"pre-commit hook {hook['id']}" for hook in hooks} | plugins


def exit_codes():
    cases = (
        "--version",
        "--no-such-flag",
        "audit -f findings.yaml",
        "audit -f findings.yaml --fail-on never",
        "audit -f findings.yaml -l case=warning -o=json",
        "audit -f findings.yaml -l case=warning --fail-on warn",
        "audit -f broken.txt",
        "migrate findings.yaml",
        "migrate --check -f findings.yaml",
        "migrate -f absent.yaml",
        "preview -f findings.yaml",
        "doctor",
    )
    return {f"{arguments}: {run(arguments).returncode}" for arguments in cases}


def config_keys(schema):
    return schema_keys(schema, schema, "config")


def chart_schema(checkout):
    return json.loads((checkout / "manifests/chart/values.schema.json").read_text())


def chart_values(checkout):
    schema, values = chart_schema(checkout), yaml.safe_load((checkout / "manifests/chart/values.yaml").read_text())
    return fields(values, "values") | schema_keys(schema, schema, "schema")


def reports_on_files():
    return reports("-f findings.yaml -f broken.txt")


def reports(arguments, kubeconfig="/nonexistent"):
    """Each format's fields, and the rules, results and reasons that the audit gave."""
    outputs = {form: run(f"audit {arguments} -o {form}", kubeconfig).stdout for form in REPORT_FORMATS}
    lines = {line for form, text in outputs.items() for each in yaml.safe_load_all(text) for line in fields(each, form)}
    lines |= {f"rule {rule['id']}" for rule in json.loads(outputs["sarif"])["runs"][0]["tool"]["driver"]["rules"]}
    return lines | findings(outputs["json"])


def findings(report):
    return {f"finding {each['rule']} {each['result']} {each['reason']}" for each in json.loads(report)["findings"]}


OF_FILES = entry_points, chart_values
OF_RUNS = exit_codes, reports_on_files
