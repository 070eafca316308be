"""The routes of the private API, as /v1/openapi.json declares them."""

import re
from typing import NamedTuple

from .http import fetch


class Route(NamedTuple):
    method: str
    path: str
    operation: dict
    query_parameters: list

    @property
    def example_path(self):
        return re.sub(r"\{\w+\}", "x", self.path)


def list_routes(gateway):
    document = fetch("GET", gateway.url + "/v1/openapi.json").expect(200).json()

    def list_query_parameters(operation):
        parameters = [document["components"]["parameters"][item["$ref"].rsplit("/", 1)[1]]
                      for item in operation.get("parameters", [])]
        return [parameter["name"] for parameter in parameters if parameter["in"] == "query"]

    return [Route(method.upper(), path, operation, list_query_parameters(operation))
            for path, item in document["paths"].items() for method, operation in item.items()]
