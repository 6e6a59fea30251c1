"""A chat endpoint on loopback that reads the number shown in each frame, and faults on cue."""

import base64
import io
import json
import re
import time
from http.server import BaseHTTPRequestHandler

from PIL import Image

from tests.support import LoopbackServer, frame_number


class Seen:
    """One request, as the model would read it."""

    def __init__(self, path, headers, body):
        self.path, self.headers, self.body, self.time = path, headers, body, time.time()
        parts = body["messages"][0]["content"]
        texts = [part["text"] for part in parts[::2]]
        self.text, self.captions = "\n".join(texts), texts[:-1]
        self.task = json.loads(re.search(r"^Task: (.*)$", texts[0], re.M)[1])
        jpegs = [
            part["image_url"]["url"].removeprefix("data:image/jpeg;base64,") for part in parts[1::2]
        ]
        self.images = [Image.open(io.BytesIO(base64.b64decode(jpeg))) for jpeg in jpegs]
        self.ids = [int(re.search(r"^Frame (\d+)", text, re.M)[1]) for text in texts[1:-1]]
        self.asked = [int(i) for i in re.search(r"ids: ([\d, ]+)", texts[-1])[1].split(",")]

    @property
    def numbers(self):
        return [frame_number(image) for image in self.images]

    def entries(self):
        """Each frame's score is the number that it shows. Last first, as order must not matter."""
        shown = dict(zip(self.ids, self.numbers[1:], strict=True))
        return [
            {"id": i, "reason": f"shows {shown[i]}", "score": shown[i]} for i in self.asked[::-1]
        ]


def says(content, finish_reason="stop", refusal=None):
    text = json.dumps({"frames": content}) if isinstance(content, list) else content
    choice = {"message": {"content": text, "refusal": refusal}, "finish_reason": finish_reason}
    usage = {"prompt_tokens": 100, "completion_tokens": 7}
    return 200, {}, json.dumps({"model": "reader-1", "choices": [choice], "usage": usage})


def honest(seen):
    return says(seen.entries())


class ChatServer(LoopbackServer):
    """`scripts` maps a task's text to a function that gives a status, headers and a body."""

    def __init__(self):
        super().__init__(_Handler)
        self.url = f"{self.origin}/v1"
        self.seen, self.scripts, self.default = [], {}, honest

    def about(self, task):
        return [seen for seen in self.seen if seen.task == task]

    def options(self):
        return {"prm": "vlm", "vlm_url": self.url, "vlm_model": "reader"}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        seen = Seen(self.path, self.headers, body)
        seen.attempt = 1 + sum(other.asked == seen.asked for other in self.server.about(seen.task))
        self.server.seen.append(seen)
        answer = self.server.scripts.get(seen.task, self.server.default)(seen)
        if answer is None:  # the connection drops
            return
        status, headers, text = answer
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(text.encode())}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass
