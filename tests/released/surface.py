"""What users can depend on, each kind as a set of lines.

`capture` runs this on a release and the tests run it on today's code, so it imports only what both have.
"""

import ast
import json
import os
import re
import subprocess
from importlib.metadata import distribution
from pathlib import Path

import typer
import yaml

import webhook
from webhook.cli.main import app
from webhook.config import Config
from webhook.demo.process import podwright_command

CHECKOUT = Path(webhook.__file__).parent.parent
INPUTS = Path(__file__).parent / "inputs"
REPORT_FORMATS = ("json", "sarif", "policyreport", "openreports")


def run(arguments, kubeconfig="/nonexistent"):
    return subprocess.run(
        [*podwright_command(), *arguments.split()],
        cwd=INPUTS,
        env={**os.environ, "KUBECONFIG": str(kubeconfig)},
        input="",
        capture_output=True,
        text=True,
        timeout=120,
    )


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


def commands():
    root, lines = typer.main.get_command(app), set()
    for name, command in {"podwright": root, **root.commands}.items():
        lines.add(name)
        lines |= {f"{name} {flag}" for flag in root.context_settings["help_option_names"]}
        for parameter in command.params:
            if parameter.param_type_name == "argument":
                lines.add(f"{name} ARGUMENT{'...' if parameter.nargs == -1 else ''}")
                continue
            usage, _ = parameter.get_help_record(typer.Context(command))
            choices = re.findall(r"[-\w]+", usage.split()[-1]) if "|" in usage else ()
            for flag in parameter.opts:
                lines.add(f"{name} {flag}" if parameter.is_flag else f"{name} {flag} VALUE")
                lines |= {f"{name} {flag} {choice}" for choice in choices}
                if parameter.multiple:
                    lines.add(f"{name} {flag} is repeatable")
                if parameter.default:
                    lines.add(f"{name} {flag} defaults to {parameter.default}")
    return lines


def entry_points():
    scripts = {f"script {each.name}" for each in distribution("podwright").entry_points if callable(each.load())}
    hooks = yaml.safe_load((CHECKOUT / ".pre-commit-hooks.yaml").read_text())
    plugin = yaml.safe_load((CHECKOUT / "integrations/post-renderer/plugin.yaml").read_text())
    return scripts | {f"pre-commit hook {hook['id']}" for hook in hooks} | {f"Helm plugin {plugin['name']}"}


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


def config_keys():
    schema = Config.model_json_schema()
    return schema_keys(schema, schema, "config")


def chart_values():
    chart = CHECKOUT / "manifests/chart"
    schema = json.loads((chart / "values.schema.json").read_text())
    values = yaml.safe_load((chart / "values.yaml").read_text())
    return fields(values, "values") | schema_keys(schema, schema, "schema")


def reports_on_files():
    return reports("-f findings.yaml -f broken.txt")


def reports(arguments, kubeconfig="/nonexistent"):
    """Each format's fields, and the rules, results and reasons that the audit gave."""
    outputs = {form: run(f"audit {arguments} -o {form}", kubeconfig).stdout for form in REPORT_FORMATS}
    lines = {line for form, text in outputs.items() for each in yaml.safe_load_all(text) for line in fields(each, form)}
    lines |= {f"rule {rule['id']}" for rule in json.loads(outputs["sarif"])["runs"][0]["tool"]["driver"]["rules"]}
    findings = json.loads(outputs["json"])["findings"]
    return lines | {f"finding {each['rule']} {each['result']} {each['reason']}" for each in findings}


def reasons_in_source():
    """Also those that only a damaged cluster or a long wait brings about."""
    reason = re.compile(r"[a-z]+(-[a-z]+)+|missing|differs|forbidden|unreachable|unverified")
    rules = (file for file in (CHECKOUT / "webhook").rglob("*.py") if "/audit" in str(file))
    return {
        node.value
        for file in (*rules, CHECKOUT / "webhook/probes/rules/reasons.py")
        for node in ast.walk(ast.parse(file.read_text()))
        if isinstance(node, ast.Constant) and isinstance(node.value, str) and reason.fullmatch(node.value)
    }


def keys_in_source():
    """Also those that podwright only reads."""
    sources = "".join(file.read_text() for file in (CHECKOUT / "webhook").rglob("*.py"))
    return set(re.findall(r'"(podwright\.dev/[-a-z]+)"', sources))


KINDS = (
    commands,
    entry_points,
    exit_codes,
    config_keys,
    chart_values,
    reports_on_files,
    reasons_in_source,
    keys_in_source,
)
