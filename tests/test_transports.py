"""Every way that a live picture travels, and what goes wrong on the way."""

import base64
import contextlib
import itertools
import re
import socket
import ssl
import threading
import time
from collections import Counter

import av
import cv2
import numpy as np
import pytest
from camera import RtspCamera, free_port
from helpers import cli, large_ids, read_video, segment
from servers import certificate, http_server, rtp_relay
from test_videos import encoded

import streamseg
from streamseg import StreamsegError
from streamseg.base.damage import Damaged
from streamseg.base.errors import redact
from streamseg.net.tls import Trust
from streamseg.sources.live import cameras, feeds
from streamseg.sources.live.pacing import Lag
from streamseg.sources.settings import SourceSettings

AT_ONCE = {"source.connect_seconds": 0}
LOGIN = f"Basic {base64.b64encode(b'me:s3cret').decode()}"

PATIENT = SourceSettings(stall_seconds=20, max_lag_seconds=0, camera_fps=1000)


def arrivals(url, count):
    """What one connection gives, with no frame dropped however slow the machine is."""
    camera = cameras.network_camera(url, (None, None), "tcp")
    feed = feeds.CameraFeed(camera, PATIENT)
    with contextlib.closing(feed(lambda _: None)) as connection:
        return list(itertools.islice(connection, count))


def jpeg(image):
    return cv2.imencode(".jpg", image)[1].tobytes()


def with_login(url):
    return url.replace("//", "//me:s3cret@")


@pytest.fixture(scope="module")
def recording(tmp_path_factory, frames):
    return encoded(tmp_path_factory.mktemp("ts") / "a.ts", frames).read_bytes()


@pytest.fixture(scope="module")
def segments(tmp_path_factory, frames):
    """Eight of 0.8 s each."""
    folder = tmp_path_factory.mktemp("hls")
    encoded(folder / "s.m3u8", (frames + frames[::-1]) * 4, hls_time="0.5")
    return [(folder / f"s{number}.ts").read_bytes() for number in range(8)]


def playlist(names, closed=False):
    entries = "".join(f"#EXTINF:0.8,\n{name}\n" for name in names)
    return f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n{entries}{'#EXT-X-ENDLIST' * closed}\n".encode()


def test_a_camera_that_is_slow_to_answer(frames):
    with http_server(lambda request: time.sleep(4) or request.reply(jpeg(frames[0]))) as url:
        assert len(segment(f"{url}/video", max_frames=1)) == 1
        with pytest.raises(StreamsegError, match="no answer in time"):
            segment(f"{url}/video", settings=AT_ONCE)


@pytest.mark.parametrize("kept", [0, 0.01, 0.6])
@pytest.mark.parametrize("sized", [True, False])
def test_an_empty_or_short_mjpeg_part_is_skipped_and_counted(frames, kept, sized):
    def answer(request):
        request.reply(sized=False, Content_Type="multipart/x-mixed-replace; boundary=frame")
        for index, data in enumerate(map(jpeg, frames)):
            data = data[: int(kept * len(data))] if index % 5 == 3 else data
            size = f"Content-Length: {len(data)}\r\n" * sized
            head = f"--frame\r\nContent-Type: image/jpeg\r\n{size}\r\n"
            request.wfile.write(head.encode() + data + b"\r\n")

    with http_server(answer) as url:
        seen = arrivals(f"{url}/video", 16)
    assert [n for n, (show, _) in enumerate(seen) if isinstance(show, Damaged)] == [3, 8, 13]


@pytest.mark.parametrize("kind", ["h264", "hevc"])
@pytest.mark.parametrize("part", ["whole", "middle", "end"])
def test_no_frame_that_depends_on_a_lost_one_passes(tmp_path, rtsp_server, frames, kind, part):
    sent = Counter()

    def alter(frame, packet):
        sent[frame] += 1
        lost = {"whole": True, "middle": sent[frame] == 2, "end": packet[1] >> 7}[part]
        return None if lost and frame % 31 == 30 else packet

    grain = np.random.default_rng(0).integers(0, 90, (48, 120, 200, 1), np.uint8)  # several packets
    video = encoded(tmp_path / "a.mp4", list(np.array(frames * 2) // 2 + grain), kind)
    truth = {frame.to_ndarray().tobytes() for frame in read_video(video)}
    with (
        RtspCamera(video) as camera,
        rtp_relay(camera.url, alter) as url,
    ):
        seen = [show for show, _ in arrivals(url, 100)]
    sound = [show.args[0] for show in seen if not isinstance(show, Damaged)]
    assert 10 < len(sound) < 100
    assert all(frame.to_ndarray().tobytes() in truth for frame in sound)


def test_lost_frames_are_logged_and_cost_no_ids(camera, caplog):
    settings = {"source.max_lag_seconds": 0, "source.stall_seconds": 20}
    with rtp_relay(camera.url, lambda frame, packet: packet * (frame % 41 != 40)) as url:
        results = segment(url, max_frames=70, settings=settings)
    assert "damaged frames are skipped" in caplog.text and results[-1].epoch == 0
    assert len(set(large_ids(results[0])) & set(large_ids(results[-1]))) >= 2


@pytest.mark.parametrize("hours", [3, -3])
def test_a_stray_rtp_timestamp_is_ignored(camera, hours):
    def alter(frame, packet):
        stamp = int.from_bytes(packet[4:8]) + hours * 3600 * 90_000 * (frame % 15 == 14)
        return packet[:4] + (stamp % 2**32).to_bytes(4) + packet[8:]

    settings = {"source.max_lag_seconds": 20, "source.stall_seconds": 20}
    with rtp_relay(camera.url, alter) as url:
        results = segment(url, max_frames=60, settings=settings)
    first, last = results[0], results[-1]
    assert last.epoch == 0
    seconds = (last.index - first.index) / 30
    assert last.media_time - first.media_time == pytest.approx(seconds, abs=0.5)


@pytest.mark.parametrize("jump", [9000, -9000, 2, -2])
def test_neither_a_stray_stamp_nor_a_set_clock_makes_frames_late(jump):
    lag = Lag(0.5)
    stamps = [n / 30 + jump * (n % 45 == 44 or n > 200) for n in range(300)]
    assert not any(lag.is_late(stamp, 70 + n / 30) for n, stamp in enumerate(stamps))
    assert lag.is_late(stamps[-1] + 1 / 30, 82)


def test_live_hls_is_played_at_its_rate_in_one_epoch(segments):
    loads = itertools.count(2)

    def answer(request):
        if request.path.endswith(".ts"):
            return request.reply(segments[int(request.path[1:-3])])
        request.reply(playlist(f"{n}.ts" for n in range(min(8, next(loads)))))

    with http_server(answer) as url:
        results = segment(f"{url}/live.m3u8", max_frames=50)
    first, last = results[0], results[-1]
    seconds = (last.index - first.index) / 30
    assert last.epoch == 0 and last.media_time - first.media_time == pytest.approx(seconds, abs=0.1)
    assert last.monotonic_time - first.monotonic_time > seconds - 0.6


def test_a_playlist_that_stands_still_gives_no_frame_twice(segments):
    def answer(request):
        if request.path.endswith(".ts"):
            return request.reply(segments[int(request.path[1:-3])])
        request.reply(next(playlists, b""))

    with http_server(answer) as url:
        camera = cameras.network_camera(f"{url}/live.m3u8", (None, None), "tcp")
        feed, counts = feeds.CameraFeed(camera, PATIENT), []
        for names in (["0.ts", "1.ts"], ["0.ts", "1.ts", "2.ts"]):
            playlists, seen = iter([playlist(names)] * 2), []
            with pytest.raises(cameras.FeedLost):
                seen.extend(feed(lambda _: None))
            counts.append(len(seen))
    assert counts == [48, 24]


@pytest.mark.parametrize("sized", [True, False])
def test_a_finished_recording_over_http_is_played_once(recording, sized):
    with http_server(lambda request: request.reply(recording, sized=sized)) as url:
        results = segment(f"{url}/a.ts", max_frames=60)
    assert 12 < results[-1].index <= 23 and results[-1].epoch == 0
    assert results[-1].media_time == pytest.approx(results[-1].index / 30, abs=0.002)


def test_a_download_that_breaks_off_says_so(recording):
    def answer(request):
        request.reply(recording, sized=False, Content_Length=2 * len(recording))

    with http_server(answer) as url, pytest.raises(StreamsegError, match="cut short"):
        segment(f"{url}/a.ts", max_frames=60)


@pytest.mark.parametrize("path", ["snap.jpg", "snapshot.cgi?channel=1", "picture"])
def test_snapshots_are_polled_in_one_epoch(frames, path):
    count = itertools.count()

    def answer(request):
        number = next(count)
        body = jpeg(frames[number % 24]) * (number != 2)
        request.reply(body, 503 if number == 4 else 200, sized=number % 2)

    with http_server(answer) as url:
        results = segment(f"{url}/{path}", max_frames=6, settings={"source.stall_seconds": 20})
    assert results[-1].epoch == 0 and results[-1].index >= 7
    assert set(large_ids(results[0])) & set(large_ids(results[-1]))


@pytest.mark.parametrize(("scheme", "muxer"), [("udp", "mpegts"), ("rtmp", "flv")])
def test_streams_that_are_pushed(camera_file, scheme, muxer):
    url, done = (
        f"{scheme}://127.0.0.1:{free_port()}{'/a/b' * (scheme == 'rtmp')}",
        threading.Event(),
    )

    def send():
        options = {"listen": "1"} if scheme == "rtmp" else {"pkt_size": "1316"}
        with (
            contextlib.suppress(av.FFmpegError),
            av.open(str(camera_file)) as source,
            av.open(url, "w", muxer, container_options=options) as output,
        ):
            stream = output.add_stream_from_template(source.streams.video[0])
            packets = [packet for packet in source.demux(video=0) if packet.size]
            for count, original in enumerate(itertools.cycle(packets)):
                packet = av.Packet(bytes(original))
                packet.stream, packet.is_keyframe = stream, original.is_keyframe
                packet.time_base = original.time_base
                packet.pts = packet.dts = count * original.duration
                output.mux(packet)
                if done.wait(1 / 30):
                    return

    threading.Thread(target=send, daemon=True).start()
    try:
        results = segment(url, max_frames=10, settings={"source.stall_seconds": 20})
    finally:
        done.set()
    assert results[-1].epoch == 0 and results[-1].labels.shape == (120, 200)


def test_rtsps_never_redirects_a_login_into_the_clear(tmp_path):
    own, heard = certificate(tmp_path, "camera"), []
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(own, own.with_suffix(".key"))

    def answer(listener, status):
        with contextlib.suppress(OSError), listener.accept()[0] as peer:
            while request := peer.recv(4096):
                heard.append((listener, request))
                if not (number := re.search(rb"CSeq: \d+", request)):
                    return
                reply = status
                if b"Authorization" not in request:
                    reply = '401 Unauthorized\r\nWWW-Authenticate: Basic realm="a"'
                peer.sendall(f"RTSP/1.0 {reply}\r\n{number[0].decode()}\r\n\r\n".encode())

    with (
        socket.create_server(("127.0.0.1", 0)) as plain,
        context.wrap_socket(socket.create_server(("127.0.0.1", 0)), server_side=True) as secure,
    ):
        moved = f"302 Found\r\nLocation: rtsp://127.0.0.1:{plain.getsockname()[1]}/a"
        for server in ((secure, moved), (plain, "404 Not Found")):
            threading.Thread(target=answer, args=server, daemon=True).start()
        url = with_login(f"rtsps://127.0.0.1:{secure.getsockname()[1]}/a")
        camera = cameras.network_camera(url, (None, None), "tcp", Trust(str(own)))
        with pytest.raises(cameras.FeedLost):
            next(feeds.CameraFeed(camera, PATIENT)(lambda _: None))
    assert {server for server, _ in heard} == {secure, plain}
    assert {server for server, request in heard if LOGIN.encode() in request} == {secure}, heard


def test_srt_is_left_to_ffmpeg():
    with socket.socket(type=socket.SOCK_DGRAM) as silent:
        silent.bind(("127.0.0.1", 0))
        with pytest.raises(StreamsegError, match=r"use a pipe: ffmpeg .* - --live") as caught:
            segment(f"srt://127.0.0.1:{silent.getsockname()[1]}?passphrase=s3cret")
    assert "s3cret" not in str(caught.value)


def test_rtsps_is_verified(tmp_path, rtsp_server, camera_file, monkeypatch):
    own, other = certificate(tmp_path, "camera"), certificate(tmp_path, "other")
    with RtspCamera(camera_file, ("me", "s3cret"), certificate=own) as camera:
        url = with_login(camera.secure_url)
        for trust in ({}, {"source.ca_file": other}):
            with pytest.raises(StreamsegError, match=r"not trusted \(self.signed.*ca_file"):
                segment(url, settings=AT_ONCE | trust)
        assert len(segment(url, max_frames=2, settings={"source.ca_file": own})) == 2
        monkeypatch.setenv("SSL_CERT_FILE", str(own))  # where the system's store is
        assert len(segment(url, max_frames=2)) == 2


@pytest.mark.parametrize("path", ["a.ts", "a.m3u8"])
@pytest.mark.parametrize("fault", [None, "issuer", "host", "redirect"])
def test_https_sends_nothing_to_a_peer_that_is_not_verified(tmp_path, recording, path, fault):
    own = certificate(tmp_path, "camera", "DNS:elsewhere" if fault == "host" else "IP:127.0.0.1")
    heard = []

    def answer(request):
        if request.headers["Authorization"] != LOGIN:
            request.reply(status=401, WWW_Authenticate='Basic realm="camera"')
        elif not request.path.startswith("/new/"):
            base = stranger if fault == "redirect" else ""
            request.reply(status=302, Location=f"{base}/new{request.path}")
        else:
            request.reply(recording if ".ts" in request.path else playlist(["0.ts"], closed=True))

    with (
        http_server(heard.append, certificate(tmp_path, "stranger")) as stranger,
        http_server(heard.append if fault in ("issuer", "host") else answer, own) as url,
    ):
        settings = AT_ONCE | ({} if fault == "issuer" else {"source.ca_file": own})
        if fault:
            with pytest.raises(StreamsegError, match="certificate"):
                segment(with_login(f"{url}/{path}"), settings=settings)
        else:
            assert segment(with_login(f"{url}/{path}"), settings=settings)[-1].index == 23
    assert not heard


@pytest.mark.parametrize("secure", [True, False])
def test_segments_are_verified_too(tmp_path, secure):
    own, heard = certificate(tmp_path, "camera"), []
    with (
        http_server(heard.append, secure and certificate(tmp_path, "stranger")) as stranger,
        http_server(lambda r: r.reply(playlist([f"{stranger}/0.ts"], closed=True)), own) as url,
        pytest.raises(StreamsegError, match="not trusted" if secure else "less secure"),
    ):
        segment(with_login(f"{url}/a.m3u8"), settings=AT_ONCE | {"source.ca_file": own})
    assert not heard


@pytest.mark.parametrize("path", ["a.ts", "a.m3u8", "rtsps"])
def test_a_certificate_may_bear_another_name(tmp_path, rtsp_server, camera_file, recording, path):
    def answer(request):
        request.reply(recording if ".ts" in request.path else playlist(["0.ts"], closed=True))

    own = certificate(tmp_path, "camera", "DNS:camera.example")
    settings = AT_ONCE | {"source.ca_file": own}
    with http_server(answer, own) as url, RtspCamera(camera_file, certificate=own) as camera:
        url = camera.secure_url if path == "rtsps" else f"{url}/{path}"
        for wrong in ({}, {"source.tls_name": "other.example"}):
            with pytest.raises(StreamsegError, match=r"mismatch.*tls_name"):
                segment(url, settings=settings | wrong)
        assert segment(url, max_frames=1, settings=settings | {"source.tls_name": "camera.example"})


def test_a_useless_ca_file_is_refused_before_any_work(tmp_path):
    (tmp_path / "text.pem").write_text("hello")
    for name, cause in (("text.pem", "no PEM certificate"), ("absent.pem", "No such file")):
        with pytest.raises(StreamsegError, match=f"{name}.*{cause}"):
            streamseg.segment("rtsps://127.0.0.1:1/a", settings={"source.ca_file": tmp_path / name})


@pytest.mark.parametrize("start", ["", "//", "rtsp//", "rtsp:", "source.uri="])
@pytest.mark.parametrize("password", ["s3cret", "a@b/s3cret", "a s3cret:'x", "//s3cret"])
def test_a_login_without_a_scheme_is_hidden(start, password):
    assert "s3cret" not in redact(f"{start}admin:{password}@host:554/cam?pwd=s3cret")
    assert "s3cret" not in redact("host/cam?user=admin&password=s3cret")


@pytest.mark.parametrize(
    "arguments",
    ["segment URL --verbose", "segment URL --live", "run default --check --set source.uri=URL"],
)
def test_a_url_without_a_scheme_does_not_print_the_password(arguments):
    done = cli(*arguments.replace("URL", "admin:s3cret@host/cam").split())
    assert "s3cret" not in done.stdout + done.stderr and "begins with rtsp://" in done.stderr
