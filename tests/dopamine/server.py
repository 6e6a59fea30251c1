"""A loopback stand-in for `vllm serve`, which reads the frame numbers off its images."""

import base64
import contextlib
import io
import json
from http.server import BaseHTTPRequestHandler

import attrs
import numpy as np
from PIL import Image

from tests.support import LoopbackServer, frame_number


@attrs.frozen
class Request:
    body: dict
    authorization: str

    @property
    def parts(self):
        [message] = self.body["messages"]
        return message["content"]

    @property
    def text(self):
        return "".join(part.get("text", "[image]") for part in self.parts)

    @property
    def images(self):
        urls = [part["image_url"]["url"] for part in self.parts if part["type"] == "image_url"]
        files = [io.BytesIO(base64.b64decode(url.partition(",")[2])) for url in urls]
        return [np.asarray(Image.open(file)) for file in files]

    @property
    def slots(self):
        return tuple("blank" if (i == 237).all() else frame_number(i) for i in self.images)


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.paths.append(self.path)
        models = {"data": self.server.models}
        self._send(*self.server.pages.get(self.path, (200, json.dumps(models).encode())))

    def do_POST(self):
        self.server.paths.append(self.path)
        self.server.headers.append(str(self.headers))
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(request := Request(body, self.headers["Authorization"]))
        answer = self.server.answer(request)
        if not isinstance(answer, tuple):
            reply = {"choices": [{"message": {"content": answer}}], "usage": {"prompt_tokens": 900}}
            answer = 200, json.dumps(reply).encode()
        self._send(*answer)

    def _send(self, status, body):
        with contextlib.suppress(ConnectionError):
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Retry-After-Ms", "1")
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, *arguments):
        pass


class Server(LoopbackServer):
    """`answer` turns a request into a reply, or into a status and a body."""

    def __init__(self):
        super().__init__(_Handler)
        self.url = self.origin
        self.models, self.pages = [{"id": "grm"}], {}
        self.requests, self.paths, self.headers = [], [], []
        self.answer = lambda request: "<score>+10.0%</score>"
