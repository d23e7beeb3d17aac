"""The admin's settings, and the facts that they let pods see."""

import re
from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationInfo, field_validator, model_validator
from pydantic.alias_generators import to_camel

from webhook import names
from webhook.kube.objects import Strings
from webhook.kube.types import EnvVar
from webhook.topology.rules.default_facts import DEFAULT_FACTS

ProbeMode = Literal["keep", "verified", "declared"]

_NAME = r"[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?"
_DNS_LABEL = r"[a-z0-9](?:[-a-z0-9]*[a-z0-9])?"


def check_label_key(key: str) -> str:
    if not re.fullmatch(rf"(?:(?=[^/]{{1,253}}/){_DNS_LABEL}(?:\.{_DNS_LABEL})*/)?{_NAME}", key):
        raise ValueError(f"{key!r} is not a label key, such as example.com/rack")
    return key


def check_label_value(value: str) -> str:
    if value and not re.fullmatch(_NAME, value):
        raise ValueError(f"{value!r} is not a label value: up to 63 letters, digits, '-', '_' and '.'")
    return value


def _check_label_test(test: str) -> str:
    key, _, value = test.partition("=")
    check_label_key(key)
    check_label_value(value)
    return test


def _check_variable(name: str) -> str:
    if name and not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
        raise ValueError(f"{name!r} is not a variable name: use letters, digits and '_'")
    return name


def _check_kind(kind: str) -> str:
    if not re.fullmatch(rf"[A-Z][A-Za-z0-9]*(?:\.{_DNS_LABEL})*", kind):
        raise ValueError(f"{kind!r} is not a kind, such as StrimziPodSet or Cluster.postgresql.cnpg.io")
    return kind


def _check_namespace_pattern(pattern: str) -> str:
    if not re.fullmatch(r"[a-z0-9](?:(?:[-a-z0-9]{0,61}[a-z0-9])?|[-a-z0-9]{0,62}\*)", pattern):
        raise ValueError(f"{pattern!r} is not a namespace's name, or the start of one and a '*', such as openshift-*")
    return pattern


def _check_copied_key(key: str) -> str:
    if key.startswith("podwright.dev/") or key in (names.MANAGED_BY, names.ZONE):
        raise ValueError(f"{key} cannot be copied, since podwright knows its Services by that key")
    return key


LabelKey = Annotated[str, AfterValidator(check_label_key)]
LabelValue = Annotated[str, AfterValidator(check_label_value)]


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, alias_generator=to_camel)


class Fact(_Section):
    """One value that pods may learn about their node."""

    enabled: bool = True
    required: bool = False
    env: Annotated[str, AfterValidator(_check_variable)] | None = None
    sources: list[LabelKey] = Field(default=[], alias="from")
    default: LabelValue | None = None
    present: list[Annotated[str, AfterValidator(_check_label_test)]] = []
    then: LabelValue = "true"
    otherwise: LabelValue = Field(default="false", alias="else")

    @field_validator("sources", "present", mode="before")
    @classmethod
    def _one_or_many(cls, value: Any) -> Any:
        return [value] if isinstance(value, str) else value

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if self.present and (self.sources or self.default is not None):
            raise ValueError("`present` cannot be combined with `from` or `default`")
        if not self.present and {"then", "otherwise"} & self.model_fields_set:
            raise ValueError("`then` and `else` need `present`")
        return self

    def read(self, key: str, node_labels: Strings) -> str | None:
        if self.present:
            for test in self.present:
                label, equals, value = test.partition("=")
                if label in node_labels and (not equals or node_labels[label] == value):
                    return self.then
            return self.otherwise
        sources = self.sources or (key,)
        for source in sources:
            if found := node_labels.get(source):
                return found
        if self.default is not None:
            return self.default
        # A marker label says something by being there. An empty zone or region says nothing.
        return (
            "" if key not in (names.ZONE, names.REGION) and any(source in node_labels for source in sources) else None
        )


def _over_default(key: Any, given: Any) -> Any:
    default = DEFAULT_FACTS.get(key, {})
    if not isinstance(given, dict | None):
        return given
    if given and ("from" if "present" in default else "present") in given:
        default = {key: default[key] for key in ("env", "required") if key in default}  # it is read another way
    return default | (given or {})


class Topology(_Section):
    labels: bool = True


class Probes(_Section):
    mode: ProbeMode = "verified"
    raise_timeout: bool = True
    verify: bool = True
    replace_stalled: bool = False

    @model_validator(mode="after")
    def _replacing_needs_evidence(self) -> Self:
        if self.replace_stalled and not self.verify:
            raise ValueError("`replaceStalled` needs `verify`")
        return self


class Reports(_Section):
    publish_every_minutes: int = Field(default=0, ge=0)


class Zones(_Section):
    routing: bool = False
    max_load: float = Field(default=1.5, ge=1, le=100)
    max_slices: int = Field(default=200, ge=0)
    services: bool = False
    remove_after_seconds: int = Field(default=600, ge=0)
    copy_labels: list[Annotated[LabelKey, AfterValidator(_check_copied_key)]] = []
    copy_annotations: list[Annotated[LabelKey, AfterValidator(_check_copied_key)]] = []


class Meter(_Section):
    enabled: bool = False
    port: int = Field(default=10272, ge=0, le=65535)
    window_seconds: int = Field(default=3600, ge=12, le=86400)
    service_metrics: bool = False


class Config(_Section):
    version: Literal[1] = 1
    namespaces: Literal["opt-in", "all"] = "opt-in"
    exclude_namespaces: list[Annotated[str, AfterValidator(_check_namespace_pattern)]] = []
    facts: dict[LabelKey, Fact] = Field(default={}, validate_default=True)
    skip_owners: list[Annotated[str, AfterValidator(_check_kind)]] = []
    topology: Topology = Topology()
    probes: Probes = Probes()
    reports: Reports = Reports()
    zones: Zones = Zones()
    meter: Meter = Meter()

    @field_validator("topology", "probes", "reports", "zones", "meter", mode="before")
    @classmethod
    def _empty_section(cls, value: Any) -> Any:
        return {} if value is None else value

    @field_validator("facts", mode="before")
    @classmethod
    def _add_defaults(cls, given: Any) -> Any:
        if not isinstance(given, dict | None):
            return given
        return {key: _over_default(key, fact) for key, fact in (DEFAULT_FACTS | (given or {})).items()}

    @field_validator("facts")
    @classmethod
    def _keep_enabled(cls, facts: dict[str, Fact]) -> dict[str, Fact]:
        if reserved := sorted(names.RESERVED & facts.keys()):
            raise ValueError(f"{reserved[0]} is one of podwright's own keys")
        facts = {key: fact for key, fact in facts.items() if fact.enabled}
        variables = [fact.env for fact in facts.values() if fact.env]
        if repeated := sorted({name for name in variables if variables.count(name) > 1}):
            raise ValueError(f"two facts use the variable {repeated[0]}")
        return facts

    @field_validator("zones")
    @classmethod
    def _services_need_labels(cls, zones: Zones, so_far: ValidationInfo) -> Zones:
        if zones.services and not so_far.data.get("topology", Topology()).labels:
            raise ValueError("`services` needs `topology.labels`, since a per-zone Service selects on the zone label")
        return zones

    @cached_property
    def env(self) -> list[EnvVar]:
        """The entries to inject. They read annotations, which every server version takes from a Binding."""
        return [
            {
                "name": fact.env,
                "valueFrom": {"fieldRef": {"apiVersion": "v1", "fieldPath": f"metadata.annotations['{key}']"}},
            }
            for key, fact in self.facts.items()
            if fact.env
        ]

    @cached_property
    def label_keys(self) -> set[str]:
        """Every label that podwright may add to a pod."""
        return {*self.facts, names.LABELLED, names.REWRITTEN} - self.withheld_labels

    @cached_property
    def withheld_labels(self) -> set[str]:
        """The labels that pods would get but for `topology.labels: false`."""
        return set() if self.topology.labels else {*self.facts, names.LABELLED}

    def facts_of(self, node_labels: Strings) -> dict[str, str]:
        """The node's facts. One that it lacks is left out, never invented."""
        return {key: value for key, fact in self.facts.items() if (value := fact.read(key, node_labels)) is not None}

    def lacking(self, facts: Strings) -> list[str]:
        """The node labels that would give the required facts that are not among these."""
        return [(fact.sources or [key])[0] for key, fact in self.facts.items() if fact.required and key not in facts]
