"""A stand-in for a schema registry: Confluent's REST protocol, with backward compatibility."""

import json
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import fastavro

PROMOTIONS = {"int": ["long", "float", "double"], "long": ["float", "double"], "float": ["double"]}


def can_read(reader, writer):
    """Whether all data of the writer's schema resolves to the reader's, by Avro's rules."""
    names = [{}, {}]
    reader, writer = (
        fastavro.parse_schema(schema, named_schemas=known)
        for schema, known in zip((reader, writer), names, strict=True)
    )

    def resolves(reader, writer):
        if isinstance(writer, list):
            return all(resolves(reader, branch) for branch in writer)
        if isinstance(reader, list):
            return any(resolves(branch, writer) for branch in reader)
        reader, writer = (
            known.get(schema, {"type": schema}) if isinstance(schema, str) else schema
            for schema, known in zip((reader, writer), names, strict=True)
        )
        if reader["type"] != writer["type"]:
            return reader["type"] in PROMOTIONS.get(writer["type"], [])
        if reader["type"] == "array":
            return resolves(reader["items"], writer["items"])
        written = {field["name"]: field["type"] for field in writer.get("fields", [])}
        return reader.get("name") == writer.get("name") and all(
            resolves(field["type"], written[field["name"]])
            if field["name"] in written
            else "default" in field
            for field in reader.get("fields", [])
        )

    return resolves(reader, writer)


class Handler(BaseHTTPRequestHandler):
    def answer(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        status, result = self.server.registry.answer(self, body)
        if isinstance(result, str):
            result = {"error_code": status, "message": result}
        self.send_response(status)
        self.send_header("Content-Type", "application/vnd.schemaregistry.v1+json")
        self.end_headers()
        self.wfile.write(json.dumps(result).encode())

    do_GET = do_POST = answer

    def log_message(self, *args):
        pass


class Registry:
    """With a `certificate` (a PEM file that has the key too), it wants that of its clients too."""

    def __init__(self, certificate=None):
        self.schemas = []
        self.subjects = {}
        self.authorization = None
        self.available = True
        self.refusals = 0
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self._server.registry = self
        if certificate:
            context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=certificate)
            context.load_cert_chain(certificate)
            context.verify_mode = ssl.CERT_REQUIRED
            self._server.socket = context.wrap_socket(self._server.socket, server_side=True)
        self.url = f"http{'s' if certificate else ''}://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=[0.02]).start()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self._server.shutdown()
        self._server.server_close()

    def answer(self, request, body):
        if not self.available:
            self.refusals += 1
            return 503, "Service unavailable"
        if self.authorization and request.headers["Authorization"] != self.authorization:
            return 401, "Unauthorized"
        schema = json.loads(json.loads(body)["schema"]) if body else None
        match request.command, request.path.split("/")[1:]:
            case "GET", ["schemas", "ids", number]:
                return self.found(self.schemas[int(number) - 1])
            case "GET", ["subjects", subject, "versions", "latest"] if subject in self.subjects:
                return self.found(self.subjects[subject][-1])
            case "POST", ["subjects", subject] if schema in self.subjects.get(subject, []):
                return self.found(schema)
            case "POST", ["subjects", subject, "versions"]:
                return self.register(subject, schema)
        return 404, "Not found"

    def found(self, schema):
        return 200, {"id": self.schemas.index(schema) + 1, "schema": json.dumps(schema)}

    def register(self, subject, schema):
        fastavro.parse_schema(schema)
        versions = self.subjects.setdefault(subject, [])
        if schema not in versions:
            if versions and not can_read(schema, versions[-1]):
                return 409, "The schema is incompatible with an earlier one"
            versions.append(schema)
        if schema not in self.schemas:
            self.schemas.append(schema)
        return 200, {"id": self.schemas.index(schema) + 1}
