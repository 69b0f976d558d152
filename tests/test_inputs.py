"""Files as users save them give the result of a clean one, or a clear error."""

from fractions import Fraction

import av
import cv2
import numpy as np
import pytest
from helpers import iou, main_id, same_labels, segment, write_video
from PIL import Image

import streamseg
from streamseg import StreamsegError

LOSSLESS = {"codec": "png", "pix_fmt": "rgb24"}


def shows_the_box(result):
    box = np.zeros((120, 200), bool)
    box[42:78, 20:56] = True
    return iou(result.labels == main_id(result.labels, box), box) > 0.85


@pytest.mark.parametrize(
    ("name", "codec", "pix_fmt"),
    [
        ("a.mp4", "libx264", "yuv420p10le"),
        ("a.mkv", "libx264", "yuv444p"),
        ("a.ts", "libx264", "yuv420p"),
        ("a.h264", "libx264", "yuv420p"),
        ("a.flv", "libx264", "yuv420p"),
        ("a.webm", "libvpx", "yuv420p"),
        ("a.avi", "mjpeg", "yuvj420p"),
        ("a.avi", "mpeg4", "yuv420p"),
        ("a.gif", "gif", "rgb8"),
        ("odd name: 100%d.mp4", "libx264", "yuv420p"),
    ],
)
def test_video_formats(tmp_path, frames, name, codec, pix_fmt):
    results = segment(write_video(tmp_path / name, frames[:7], codec, pix_fmt))
    assert [result.index for result in results] == list(range(7))
    times = [result.media_time for result in results]
    assert times[0] == 0 and (np.diff(times) > 0).all()
    assert shows_the_box(results[0])


@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
@pytest.mark.parametrize("mirrored", [False, True])
def test_rotated_video_equals_upright(tmp_path, frames, degrees, mirrored):
    stored = [np.rot90(f[:, ::-1] if mirrored else f, -degrees // 90) for f in frames[:4]]

    def tag(stream):
        stream.set_display_rotation(degrees, hflip=mirrored)

    path = write_video(tmp_path / "a.mov", stored, prepare=tag, **LOSSLESS)
    assert same_labels(segment(path), segment(frames[:4]))


def test_pixels_that_are_not_square_are_stretched(tmp_path, frames):
    def tag(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(2)

    path = write_video(tmp_path / "a.mp4", [f[:, ::2] for f in frames[:2]], prepare=tag)
    assert shows_the_box(segment(path)[0])


def test_colour_tags_are_applied(tmp_path):
    with av.open(str(tmp_path / "a.mp4"), "w") as container:
        stream = container.add_stream("libx264", 30, width=64, height=64)
        stream.codec_context.colorspace = 1
        frame = av.VideoFrame.from_ndarray(np.full((64, 64, 3), (20, 200, 60), np.uint8), "rgb24")
        container.mux(stream.encode(frame.reformat(format="yuv420p", dst_colorspace="ITU709")))
        container.mux(stream.encode(None))
    assert segment(tmp_path / "a.mp4")[0].regions[1].colour == pytest.approx((20, 200, 60), abs=4)


def test_images_as_users_save_them(tmp_path, frames):
    image = frames[0]
    grey = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)
    cv2.imwrite(tmp_path / "deep.png", image.astype(np.uint16) * 257)
    cv2.imwrite(tmp_path / "deep.TIFF", image.astype(np.uint16) * 257)
    cv2.imwrite(tmp_path / "alpha.png", cv2.cvtColor(image, cv2.COLOR_BGR2BGRA))
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(image[..., ::-1])).save(tmp_path / "turned.png", exif=exif)
    for name in ("deep.png", "deep.TIFF", "alpha.png", "turned.png"):
        assert same_labels(segment(tmp_path / name), segment([image])), name
    for name, scale in (
        ("grey.png", np.uint8(1)),
        *((f"g.{s}", np.uint16(257)) for s in ("png", "pgm")),
    ):
        cv2.imwrite(tmp_path / name, grey * scale)
        assert same_labels(segment(tmp_path / name), segment([np.dstack([grey] * 3)])), name


def test_a_folder_is_read_in_natural_order_and_may_mix_sizes(tmp_path, frames):
    for number in (10, 9, 1):
        cv2.imwrite(tmp_path / f"frame{number}.JPG", frames[number])
    cv2.imwrite(tmp_path / "Frame11.png", frames[11][:77, :99])
    (tmp_path / "notes.txt").write_text("hello")
    (tmp_path / "._frame1.JPG").write_text("a resource fork")
    results = segment(tmp_path)
    assert [r.name for r in results] == ["frame1", "frame9", "frame10", "Frame11"]
    assert [r.epoch for r in results] == [0, 0, 0, 1] and results[3].labels.shape == (77, 99)
    assert results[3].regions.keys().isdisjoint(results[2].regions)


def test_a_caller_may_reuse_its_buffer_and_scribble_on_results(frames):
    def reusing():
        buffer = np.empty_like(frames[0])
        for frame in frames:
            buffer[:] = frame
            yield buffer

    for result, clean in zip(
        streamseg.segment(reusing(), processes=False), segment(frames), strict=True
    ):
        assert np.array_equal(result.labels, clean.labels)
        result.labels[:] = 0


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ([np.zeros((9, 9, 3))], "float64"),
        ([np.zeros((3, 9, 9), np.uint8)], "shape"),
        (["a.png"], "not a NumPy array"),
        ([np.zeros((2, 9000), np.uint8)], "8K"),
        (1.5, "not a path"),
    ],
)
def test_bad_arrays(source, cause):
    with pytest.raises(StreamsegError, match=cause):
        segment(source)


def write_sound(path):
    with av.open(str(path), "w") as container:
        stream = container.add_stream("aac", 8000, layout="mono")
        frame = av.AudioFrame.from_ndarray(np.zeros((1, 4096), np.float32), "fltp", "mono")
        frame.sample_rate = 8000
        container.mux(stream.encode(frame) + stream.encode(None))


@pytest.mark.parametrize(
    ("name", "make", "cause"),
    [
        ("a.mp4", lambda path: None, "No such file"),
        ("a.mp4", lambda path: path.touch(), "is empty"),
        ("a.mp4", lambda path: path.write_text("hello " * 99), "not a video"),
        ("a.txt", lambda path: path.write_text("hello\n" * 999), "not a video"),
        ("a.png", lambda path: path.write_text("hello"), "not an image"),
        ("a.m4a", write_sound, "sound but no video"),
        ("a", lambda path: path.mkdir(), "no images"),
        ("a.png", lambda path: Image.new("1", (9000, 9000)).save(path), "8K"),
        ("a.png", lambda path: Image.new("1", (20000, 20000)).save(path), "8K"),
        ("a.mp4", lambda path: write_video(path, [np.zeros((16, 8200, 3), np.uint8)]), "8K"),
    ],
)
def test_bad_files_are_refused_before_any_work(tmp_path, name, make, cause):
    make(tmp_path / name)
    with pytest.raises(StreamsegError, match=cause) as caught:
        streamseg.segment(tmp_path / name)
    assert name in str(caught.value)


def test_two_images_of_one_name_are_ambiguous(tmp_path, frames):
    for name in ("a.png", "a.jpg"):
        cv2.imwrite(tmp_path / name, frames[0])
    with pytest.raises(StreamsegError, match="both claim"):
        streamseg.segment(tmp_path)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.mp4", {"movflags": "faststart"}),
        ("a.mkv", {}),
        ("a.avi", {"codec": "mjpeg", "pix_fmt": "yuvj420p"}),
    ],
)
def test_a_truncated_file_gives_its_frames_and_then_says_so(tmp_path, frames, name, options):
    path = write_video(tmp_path / name, frames * 3, **options)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 7 // 10])
    indices = []
    with pytest.raises(StreamsegError, match="cut short") as caught:
        indices.extend(result.index for result in streamseg.segment(path, processes=False))
    assert 10 < len(indices) < 72 and f"after {len(indices)} frames" in str(caught.value)
