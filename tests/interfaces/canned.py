"""A backend with a known answer, and servers that speak Triton's protocols for it."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import grpc
import numpy as np
from tritonclient.grpc import service_pb2, service_pb2_grpc
from tritonclient.utils import np_to_triton_dtype, serialize_byte_tensor

from platewise.errors import InputError
from platewise.photo import decode

FOODS = {
    "test:1": "white rice",
    "test:2": "Egg, whole, fried",
    "test:3": "brown rice",
    "test:4": "<img src=x onerror=alert(1)>",
    "test:5": "=cmd|[red]\x1b[2J",
}
UNKNOWN = {
    "draining": "Request for unknown model: 'analyze' has no available versions",
    "misnamed": "Request for unknown model: 'analyze' is not found",
}


class Canned:
    """Each food weighs 100 g unless told otherwise, at 2 kcal a gram. A black photo is no food."""

    def __init__(self):
        self.requests = []

    def infer(self, tensors):
        given = {name: tensor.item() for name, tensor in tensors.items()}
        self.requests.append(given)
        model = {"name": "analyze", "version": "1"}
        if not decode(given["PHOTO"], (4, 4)).any():
            return outputs({"is_food": False, "nutrition": None, "model": model}, np.nan)
        if given.get("WEIGHT_G", 1) <= 0:
            raise InputError("The weight must be positive.")
        grams = dict(map(listed, given.get("INGREDIENTS", b"test:1, test:2").decode().split(", ")))
        mass = given.get("WEIGHT_G", sum(grams.values()))
        others = [{"id": key, "name": name, "probability": 0.1} for key, name in FOODS.items()]
        report = {
            "is_food": True,
            "dish": [
                {"name": given.get("CAPTION", b"fried rice").decode(), "probability": 0.8},
                {"name": "risotto", "probability": 0.1},
            ],
            "nutrition": {
                "calories_kcal": {"value": 2 * mass, "low": mass, "high": 3 * mass},
                "mass_g": {"value": mass, "low": mass, "high": mass},
            },
            "ingredients": [
                {
                    "id": key,
                    "name": FOODS[key],
                    "mass_g": g,
                    "calories_kcal": 2 * g,
                    "alternatives": others,
                }
                for key, g in grams.items()
            ],
            "basis": "given_weight" if "WEIGHT_G" in given else "typical_portion",
            "model": model,
        }
        return outputs(report, 1, len(grams))


def listed(entry):
    key, *amount = entry.split()
    if key not in FOODS:
        raise InputError(f"No food is called {entry!r}.")
    return key, float(amount[0]) if amount else 100


def outputs(report, heat, foods=0):
    """The first food fills the left half of the top half, and the last food its right half."""
    food_map = np.full((1, 14, 14), -1, np.int32)
    food_map[0, :7, :7], food_map[0, :7, 7:] = min(0, foods - 1), foods - 1
    return {
        "REPORT": np.array([[json.dumps(report).encode()]], dtype=object),
        "HEATMAP": np.repeat((food_map >= 0)[:, None] * np.float32(heat), 5, axis=1),
        "FOOD_MAP": food_map,
    }


class Stub:
    """Fails as `faults` says, one fault to a request, and then answers from `Canned`."""

    def __init__(self):
        self.backend, self.faults, self.headers = Canned(), [], []

    def answer(self, inputs, headers):
        self.headers.append({name.lower(): value for name, value in headers})
        if self.faults:
            fault = self.faults.pop(0)
            return ("invalid", UNKNOWN[fault]) if fault in UNKNOWN else (fault, "as arranged")
        tensors = {
            name: np.frombuffer(raw, np.float32) if kind == "FP32" else np.array([raw[4:]], object)
            for name, kind, raw in inputs
        }
        try:
            answers = self.backend.infer(tensors)
        except InputError as error:
            return "invalid", f"in ensemble 'analyze', {error}"
        return "ok", [
            (
                {"name": name, "datatype": np_to_triton_dtype(a.dtype), "shape": a.shape},
                serialize_byte_tensor(a).item() if a.dtype == object else a.tobytes(),
            )
            for name, a in answers.items()
        ]


@contextmanager
def http_server(stub):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            at, inputs = int(self.headers["Inference-Header-Content-Length"]), []
            for tensor in json.loads(body[:at])["inputs"]:
                start, at = at, at + tensor["parameters"]["binary_data_size"]
                inputs.append((tensor["name"], tensor["datatype"], body[start:at]))
            outcome, result = stub.answer(inputs, self.headers.items())
            if outcome == "dropped":
                return
            head, raws = {"error": result}, []
            if outcome == "ok":
                sized = [{**t, "parameters": {"binary_data_size": len(raw)}} for t, raw in result]
                head, raws = {"outputs": sized}, [raw for _, raw in result]
            head = json.dumps(head).encode()
            self.send_response({"ok": 200, "invalid": 400, "broken": 500, "busy": 503}[outcome])
            self.send_header("Inference-Header-Content-Length", len(head))
            self.end_headers()
            self.wfile.write(b"".join([head, *raws]))

        def log_message(self, *_):
            pass

    class Server(ThreadingHTTPServer):
        request_queue_size = 64

    with Server(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@contextmanager
def grpc_server(stub):
    codes = {
        "invalid": grpc.StatusCode.INVALID_ARGUMENT,
        "broken": grpc.StatusCode.INTERNAL,
        "busy": grpc.StatusCode.UNAVAILABLE,
        "dropped": grpc.StatusCode.CANCELLED,
    }

    class Service(service_pb2_grpc.GRPCInferenceServiceServicer):
        def ModelInfer(self, request, context):
            pairs = zip(request.inputs, request.raw_input_contents, strict=True)
            inputs = [(tensor.name, tensor.datatype, raw) for tensor, raw in pairs]
            outcome, result = stub.answer(inputs, context.invocation_metadata())
            if outcome != "ok":
                context.abort(codes[outcome], result)
            tensors, raws = zip(*result, strict=True)
            return service_pb2.ModelInferResponse(outputs=tensors, raw_output_contents=raws)

    server = grpc.server(ThreadPoolExecutor(4))
    service_pb2_grpc.add_GRPCInferenceServiceServicer_to_server(Service(), server)
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    try:
        yield f"grpc://127.0.0.1:{port}"
    finally:
        server.stop(0)
