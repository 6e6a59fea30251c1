"""A stand-in for RoboMeter's own server, as strict as it is. A frame's score is its brightness.

Run as a script, it takes the place of `eval_server.py`.
"""

import email
import email.policy
import io
import json
import os
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np


class FakeServer(ThreadingHTTPServer):
    def __init__(self, model_path="robometer/Robometer-4B", port=0):
        super().__init__(("127.0.0.1", port), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.model_path = model_path
        self.unready_polls = 0
        self.requests = []
        """For each, its size and its clips' shapes."""
        self.tamper = lambda reply: reply
        """Gives the reply to send: JSON, bytes, (status, bytes), or None to hang up."""

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """A client that gave up is no news."""


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        if self.path == "/model_info":
            return self._send({"model_path": self.server.model_path})
        self.server.unready_polls -= 1
        return self._send({"status": "healthy"} if self.server.unready_polls < 0 else (503, b""))

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        head = f"Content-Type: {self.headers['Content-Type']}\r\n\r\n".encode()
        message = email.message_from_bytes(head + body, policy=email.policy.HTTP)
        parts = {p.get_param("name", header="content-disposition"): p for p in message.iter_parts()}
        assert self.path == "/evaluate_batch_npy"
        assert parts["use_frame_steps"].get_payload() == "false"
        clips = []
        while (name := f"sample_{len(clips)}") in parts:
            sample = json.loads(parts[name].get_payload())
            trajectory = sample["trajectory"]
            upload = parts[trajectory["frames"]["__numpy_file__"]]
            assert sample["sample_type"] == "progress" and isinstance(trajectory["id"], str)
            assert upload.get_filename().endswith(".npy")
            if trajectory["task"] == "crash":
                print("CUDA error: device-side assert", flush=True)
                os._exit(3)
            if trajectory["task"] == "hang":
                print("hanging", flush=True)
                threading.Event().wait()
            clips.append(np.load(io.BytesIO(upload.get_payload(decode=True))))
        self.server.requests.append((len(body), [clip.shape for clip in clips]))
        brightness = np.stack(clips).mean(axis=(2, 3, 4)) / 255
        reply = {
            "outputs_preference": None,
            "outputs_progress": {"progress_pred": brightness.tolist()},
            "outputs_success": {"success_probs": (1 - brightness).tolist()},
        }
        self._send(self.server.tamper(reply))

    def _send(self, reply):
        if reply is not None:
            status, body = reply if isinstance(reply, tuple) else (200, reply)
            self.send_response(status)
            self.end_headers()
            self.wfile.write(body if isinstance(body, bytes) else json.dumps(body).encode())

    def log_message(self, *_):
        pass


if __name__ == "__main__":
    settings = dict(argument.split("=", 1) for argument in sys.argv[1:])
    print(json.dumps({"pid": os.getpid(), **settings}), flush=True)
    FakeServer(settings["model_path"].strip("'"), int(settings["server_port"])).serve_forever()
