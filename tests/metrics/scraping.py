"""Reads /metrics as Prometheus would."""

import http.client

from prometheus_client.parser import text_string_to_metric_families

Series = dict[tuple[str, ...], float]


def get(address: str, path: str, token: str = "") -> tuple[int, str]:
    """The status, or 0 if nothing listens yet, and the body."""
    connection = http.client.HTTPConnection(address, timeout=30)
    try:
        connection.request("GET", path, headers={"Authorization": f"Bearer {token}"} if token else {})
        response = connection.getresponse()
        return response.status, response.read().decode()
    except ConnectionRefusedError:
        return 0, ""
    finally:
        connection.close()


def scrape(address: str, token: str) -> Series:
    """Values by name and label values, the labels in alphabetical order. Empty until the service is up."""
    status, text = get(address, "/metrics", token)
    if status != 200:
        return {}
    return {
        (sample.name, *(value for _, value in sorted(sample.labels.items()))): sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
    }
