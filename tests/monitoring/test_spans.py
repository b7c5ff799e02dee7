"""A real gateway sends spans to an OTLP/HTTP receiver, only when asked, and with nothing private in them."""

import os
import socket
import subprocess
import sys
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.trace.v1.trace_pb2 import Span, Status

from boundedrun.dev.simulator import Fault
from boundedrun.gateway.observability.telemetry import spans_are_wanted
from support.cluster import eventually
from support.lab import chat_body

TRACE, PARENT = "0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331"
WITHOUT_OTEL = {name: value for name, value in os.environ.items() if not name.startswith("OTEL_")}


@pytest.fixture
def collector():
    class Receiver(BaseHTTPRequestHandler):
        def do_POST(self):
            server.posts.append((self.path, self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Receiver) as server:
        server.posts = []
        Thread(target=server.serve_forever, args=[0.05]).start()
        yield server
        server.shutdown()


@contextmanager
def traced_gateway(lab, collector):
    """One more replica. It would hold its spans for an hour, so those that arrive were sent as it ended."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    env = WITHOUT_OTEL | {
        "KUBECONFIG": str(lab.cluster.kubeconfig),
        "BOUNDEDRUN_LISTEN": address,
        "OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{collector.server_port}",
        "OTEL_BSP_SCHEDULE_DELAY": "3600000",
        "OTEL_RESOURCE_ATTRIBUTES": "team=platform",
        "no_proxy": "127.0.0.1",
    }
    with subprocess.Popen([sys.executable, "-m", "boundedrun.gateway"], env=env) as gateway:
        try:
            eventually(lambda: lab.web.get(f"http://{address}/readyz").is_success)
            yield f"http://{address}"
        finally:
            gateway.terminate()
    assert gateway.returncode == 0


def attributes(holder):
    return {each.key: getattr(each.value, each.value.WhichOneof("value")) for each in holder.attributes}


@pytest.mark.slow
def test_each_dispatch_is_a_child_of_the_clients_span(lab, collector):
    lab.sim.model("big", fault=Fault("echo_key", times=1))
    lab.sim.model("small", reply=lambda _: "a private answer")
    lab.ladder(worker=["big", "small"])
    run = lab.idle()

    with traced_gateway(lab, collector) as url:
        for parent in (f"00-{TRACE}-{PARENT}-01", f"00-{TRACE}-{PARENT}-00", "nonsense"):
            headers = {"Authorization": f"Bearer {run.token}", "Traceparent": parent}
            body = chat_body("a private prompt")
            lab.web.post(f"{url}/v1/chat/completions", json=body, headers=headers).raise_for_status()

    [(path, data)] = collector.posts
    [sent] = ExportTraceServiceRequest.FromString(data).resource_spans
    failed, served, orphan = sent.scope_spans[0].spans  # the second client asked not to be sampled
    usage = lab.sim.calls("small")[0].usage
    assert path == "/v1/traces"
    assert {"service.name": "boundedrun-gateway", "team": "platform"}.items() <= attributes(
        sent.resource
    ).items()
    for span in (failed, served):
        assert (span.trace_id.hex(), span.parent_span_id.hex()) == (TRACE, PARENT)
        assert span.kind == Span.SPAN_KIND_CLIENT and span.start_time_unix_nano < span.end_time_unix_nano
    assert orphan.trace_id.hex() != TRACE and not orphan.parent_span_id
    assert (failed.name, failed.status.code) == ("chat big", Status.STATUS_CODE_ERROR)
    assert attributes(failed)["error.type"] and attributes(failed)["http.response.status_code"] == 401
    assert (served.name, served.status.code) == ("chat small", Status.STATUS_CODE_UNSET)
    assert {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": "compatible",
        "gen_ai.request.model": "small",
        "gen_ai.usage.input_tokens": usage.input,
        "gen_ai.usage.output_tokens": usage.output,
        "server.address": "127.0.0.1",
        "boundedrun.run.namespace": lab.namespace,
        "boundedrun.role": "worker",
    }.items() <= attributes(served).items()
    assert not [secret for secret in ("private", lab.sim.key, run.token) if secret.encode() in data]


def test_nothing_of_opentelemetry_is_imported_unasked():
    script = (
        "import sys, boundedrun.gateway.__main__ as gateway; gateway.Telemetry(bool); print(*sys.modules)"
    )

    modules = subprocess.check_output([sys.executable, "-c", script], env=WITHOUT_OTEL, text=True)

    assert "boundedrun.gateway.observability.telemetry" in modules and "opentelemetry" not in modules


@pytest.mark.parametrize(
    ("variables", "wanted", "complains"),
    [
        ("SERVICE_NAME=x EXPORTER_OTLP_ENDPOINT=", False, False),
        ("EXPORTER_OTLP_METRICS_ENDPOINT=x", False, False),
        ("EXPORTER_OTLP_TRACES_ENDPOINT=x", True, False),
        ("TRACES_EXPORTER=otlp", True, False),
        ("EXPORTER_OTLP_ENDPOINT=x SDK_DISABLED=TRUE", False, False),
        ("EXPORTER_OTLP_ENDPOINT=x TRACES_EXPORTER=none", False, False),
        ("EXPORTER_OTLP_ENDPOINT=x EXPORTER_OTLP_PROTOCOL=grpc", False, True),
        (
            "TRACES_EXPORTER=otlp EXPORTER_OTLP_PROTOCOL=grpc EXPORTER_OTLP_TRACES_PROTOCOL=http/protobuf",
            True,
            False,
        ),
        ("TRACES_EXPORTER=zipkin", False, True),
    ],
)
def test_the_standard_variables_decide(variables, wanted, complains, caplog):
    env = dict(f"OTEL_{each}".split("=") for each in variables.split())

    assert spans_are_wanted(env) == wanted
    assert ("no spans are sent" in caplog.text) == complains
