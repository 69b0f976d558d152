"""Servers on loopback that misbehave as cameras and networks do."""

import contextlib
import socket
import ssl
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit


def certificate(folder, name, valid_for="IP:127.0.0.1"):
    """A self-signed certificate; its key lies beside it."""
    path = folder / f"{name}.pem"
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2"
    names = "-subj", f"/CN={name}", "-addext", f"subjectAltName={valid_for}"
    files = "-out", path, "-keyout", path.with_suffix(".key")
    subprocess.run([*command.split(), *names, *files], check=True, capture_output=True)
    return path


class Request(BaseHTTPRequestHandler):
    def reply(self, body=b"", status=200, sized=True, **headers):
        self.send_response(status)
        for name, value in (headers | ({"Content_Length": len(body)} if sized else {})).items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def http_server(answer, certificate=None):
    """Yields its address. `answer` is called with each Request."""

    class Handler(Request):
        def do_GET(self):
            with contextlib.suppress(OSError):
                answer(self)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate, certificate.with_suffix(".key"))
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http{'s' if certificate else ''}://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@contextlib.contextmanager
def rtp_relay(url, alter):
    """Relays one RTSP connection. `alter(frame number, RTP packet)` gives a packet, or None."""

    def relay():
        with (
            contextlib.suppress(OSError),
            listener.accept()[0] as client,
            socket.create_connection(("127.0.0.1", port)) as server,
            server.makefile("rb") as answers,
        ):
            threading.Thread(target=forward, args=(client, server), daemon=True).start()
            frame = 0
            while byte := answers.read(1):
                if byte != b"$":
                    client.sendall(byte + answers.readline())
                    continue
                head = answers.read(3)
                packet = answers.read(int.from_bytes(head[1:]))
                if not head[0]:
                    packet, frame = alter(frame, packet), frame + (packet[1] >> 7)
                client.sendall(b"$" + head + packet if packet else b"")

    def forward(client, server):
        with contextlib.suppress(OSError):
            while data := client.recv(4096):
                server.sendall(data)

    port = urlsplit(url).port
    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=relay, daemon=True).start()
        yield url.replace(str(port), str(listener.getsockname()[1]))
