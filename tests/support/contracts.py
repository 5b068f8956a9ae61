"""Small contracts for tests of the gate, and reading its metrics."""

import json

from prometheus_client.parser import text_string_to_metric_families

ORDER_SCHEMA = {
    "type": "record",
    "name": "Order",
    "fields": [
        {"name": "order_id", "type": "string"},
        {"name": "total", "type": "int"},
        {"name": "email", "type": ["null", "string"], "default": None},
        {"name": "created_at", "type": "long", "default": 0},
    ],
}


def write_contract(folder, contract_id="orders", *, file=None, **keys):
    """JSON is YAML, so the keys go into the file as they are. Gives the folder."""
    contract = {
        "contract_id": contract_id,
        "version": "1.0.0",
        "owner": "shop",
        "schema": ORDER_SCHEMA,
    } | keys
    folder.mkdir(parents=True, exist_ok=True)
    partial = folder / ".partial"
    partial.write_text(json.dumps(contract))
    partial.replace(folder / (file or f"{contract_id}-{contract['version']}.yaml"))
    return folder


def order(**fields):
    return {"order_id": "a", "total": 5} | fields


def metric(text, name, **labels):
    """The sum of the matching series in Prometheus's text, or None if there is none."""
    families = text_string_to_metric_families(text if isinstance(text, str) else text.decode())
    values = [
        sample.value
        for family in families
        for sample in family.samples
        if sample.name == name and labels.items() <= sample.labels.items()
    ]
    return sum(values) if values else None
