"""Every pixel format, from every source, gives the picture that it holds."""

from fractions import Fraction
from types import SimpleNamespace

import av
import cv2
import numpy as np
import pytest
from helpers import segment, write_video
from rosbags.rosbag2 import Writer
from rosbags.typesys import Stores, get_typestore
from test_tone_mapping import scene

import streamseg
from streamseg import StreamsegError
from streamseg.objects.masks import object_ids
from streamseg.sources.frame_order import in_order
from streamseg.sources.ros_image import Undecodable, decode_message
from streamseg.sources.tone_mapping import ToneMapper

GREY = scene()
STORE = get_typestore(Stores.ROS2_JAZZY)


@pytest.fixture
def shown(monkeypatch):
    """The pictures that the source hands on."""
    pictures, apply = [], ToneMapper.apply

    def record(*arguments):
        pictures.append(apply(*arguments))
        return pictures[-1]

    monkeypatch.setattr(ToneMapper, "apply", record)
    return pictures


def error(picture, expected):
    return np.abs(picture - np.atleast_3d(expected).astype(float)).mean()


def write_deep_video(path, deep, pix_fmt):
    with av.open(str(path), "w") as container:
        stream = container.add_stream("ffv1", 30, width=240, height=160, pix_fmt=pix_fmt)
        frame = av.VideoFrame.from_ndarray(np.dstack([deep] * 3), "rgb48le")
        container.mux(stream.encode(frame) + stream.encode(None))
    return path


def raw(encoding, pixels, height=None):
    height, width = height or len(pixels), pixels.shape[1]
    data = np.ascontiguousarray(pixels).view(np.uint8).ravel()
    step = pixels[0].nbytes
    return {
        "height": height,
        "width": width,
        "encoding": encoding,
        "is_bigendian": 0,
        "step": step,
        "data": data,
    }


def compressed(form, pixels):
    return {"format": form, "data": cv2.imencode(".png", pixels)[1]}


def write_bag(path, messages):
    kind = f"sensor_msgs/msg/{'Compressed' * ('format' in messages[0])}Image"
    with Writer(path, version=9) as bag:
        connection = bag.add_connection("/image", kind, typestore=STORE)
        for index, fields in enumerate(messages):
            stamp = STORE.types["builtin_interfaces/msg/Time"](index, 0)
            message = STORE.types[kind](STORE.types["std_msgs/msg/Header"](stamp, ""), **fields)
            bag.write(connection, index, STORE.serialize_cdr(message, kind))
    return path


@pytest.mark.parametrize(("level", "scale"), [(0, 16), (7800, 2), (0, 257)])
def test_deep_pictures_from_every_source(tmp_path, shown, level, scale):
    deep = (level + scale * GREY).astype(np.uint16)
    sources = [[deep], deep.astype(">u2")[..., None], [np.dstack([deep] * 3 + [deep * 0])]]
    for name in ("grey.png", "grey.tif", "grey.pgm", "colour.png", "colour.tif", "colour.ppm"):
        cv2.imwrite(tmp_path / name, deep if "grey" in name else np.dstack([deep] * 3))
        sources.append(tmp_path / name)
    sources.append(write_deep_video(tmp_path / "a.mkv", deep, "gray16le"))
    sources.append(write_bag(tmp_path / "mono", [raw("mono16", deep)]))
    sources.append(write_bag(tmp_path / "bayer", [raw("bayer_rggb16", deep)]))
    sources.append(write_bag(tmp_path / "png", [compressed("mono16; png compressed ", deep)]))
    for source in sources:
        segment(source)
        assert error(shown.pop(), GREY) < 8, source
    segment(tmp_path / "a.mkv", settings={"source.live": True})
    with streamseg.Segmenter() as segmenter:
        segmenter.push(deep, 0.0)
    assert [error(picture, GREY) < 8 for picture in shown] == [True, True]


@pytest.mark.parametrize("pix_fmt", ["gray10le", "gray12le", "yuv420p10le", "gbrp12le"])
def test_deep_video(tmp_path, shown, pix_fmt):
    segment(write_deep_video(tmp_path / "full.mkv", (257 * GREY).astype(np.uint16), pix_fmt))
    segment(write_deep_video(tmp_path / "dim.mkv", (9000 + 40 * GREY).astype(np.uint16), pix_fmt))
    assert error(shown[0], GREY) < 1 and error(shown[1], GREY) < 25
    assert shown[1].std() > 0.65 * GREY.std()


@pytest.mark.parametrize("width", [200, 198])
def test_ordinary_ten_bit_video_equals_its_twin(tmp_path, frames, shown, width):
    twin = cv2.resize(frames[0], (width, 120))
    segment(write_video(tmp_path / "a.mkv", [twin], "ffv1", "yuv420p10le"))
    assert error(shown[0], twin) < 2


def test_what_is_ignored_does_not_sway_the_range(tmp_path, shown):
    deep, mask = (7800 + 2 * GREY).astype(np.uint16), np.zeros(GREY.shape, np.uint8)
    mask[:50] = 255
    cv2.imwrite(tmp_path / "mask.png", mask)
    for frame in (deep, np.where(mask, deep * 7, deep)):
        segment([frame], settings={"source.ignore": tmp_path / "mask.png"})
    assert np.array_equal(shown[0][53:], shown[1][53:])


def test_array_layouts(frames, shown):
    planes = frames[0].transpose(2, 0, 1)
    for source in (planes, planes[None], [planes[:1]], np.vstack((planes, planes[:1]))):
        with pytest.raises(StreamsegError, match=r"\(channels, rows, columns\)"):
            segment(source)
    with pytest.raises(StreamsegError, match=r"shape \(120, 200, 2\)"):
        segment(frames[0][..., :2])
    assert len(segment(planes[:1])) == 1 and len(segment(list(planes))) == 3
    alpha = np.zeros((120, 200), np.uint8)
    segment([np.dstack((frames[0], alpha))])
    assert np.array_equal(shown[-1], frames[0])
    alpha[60:] = 255
    segment([np.dstack((frames[0], alpha))])
    assert np.array_equal(shown[-1], frames[0] * (alpha[..., None] > 0))


def test_pixels_that_are_all_but_square_keep_the_videos_size(tmp_path):
    def tag(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(1280, 1281)

    path = write_video(tmp_path / "a.mp4", [np.zeros((480, 854, 3), np.uint8)], prepare=tag)
    assert segment(path)[0].labels.shape == (480, 854)


@pytest.mark.parametrize(
    ("size", "matrix", "tag"),
    [((720, 1280), "ITU709", 2), ((480, 640), "ITU601", 2), ((720, 1280), "ITU601", 6)],
)
def test_untagged_video_has_the_colours_that_players_give_it(tmp_path, shown, size, matrix, tag):
    frame = av.VideoFrame.from_ndarray(np.full((*size, 3), (60, 200, 20), np.uint8), "bgr24")
    frame = frame.reformat(format="yuv420p", dst_colorspace=matrix)
    with av.open(str(tmp_path / "a.mp4"), "w") as container:
        stream = container.add_stream("libx264", 30, width=size[1], height=size[0])
        stream.codec_context.colorspace = frame.colorspace = tag
        container.mux(stream.encode(frame) + stream.encode(None))
    segment(tmp_path / "a.mp4")
    assert shown[0][99, 99] == pytest.approx((60, 200, 20), abs=4)


@pytest.mark.parametrize(("tag", "name"), [(8, "YCgCo"), (10, "BT.2020 constant")])
def test_colour_matrices_that_cannot_be_converted_are_named(tmp_path, frames, tag, name):
    def prepare(stream):
        stream.codec_context.colorspace = tag

    with pytest.raises(StreamsegError, match=f"a.mp4.*{name}"):
        streamseg.segment(write_video(tmp_path / "a.mp4", frames[:1], prepare=prepare))


@pytest.mark.parametrize(
    "names",
    [
        [str(1.7e9 + index / 8) for index in range(12)],
        [f"left_{1.7e9 + time}_rgb" for time in np.sort(np.random.default_rng(0).random(99) * 3)],
        [str(index / 4) for index in range(50)],
        [str(index / 30) for index in range(50)],
        [f"1700000000.{nanoseconds}" for nanoseconds in (33333333, 66666667, 133333333)],
        [f"{take}.{index}" for take in (1, 2, 10) for index in range(1, 13)],
        ["1.2", "1.10"],
        ["cam1.000009", "cam1.000010", "cam2.000001"],
        ["frame9", "frame10", "Frame11"],
        ["2024.1.9", "2024.1.10", "2024.2.1"],
    ],
)
def test_frames_are_ordered_by_name(names):
    assert in_order(sorted(names), "a") == in_order(names[::-1], "a") == names


def test_a_folder_that_could_be_read_in_two_orders_is_refused(tmp_path, frames):
    for name in ("1.5.png", "1.25.png"):
        cv2.imwrite(tmp_path / name, frames[0])
    with pytest.raises(StreamsegError, match=r"either 1\.5 or 1\.25"):
        segment(tmp_path)


@pytest.mark.parametrize("width", [2, 4, 20])
@pytest.mark.parametrize("apart", [0, 3])
def test_grey_ids_are_objects(width, apart):
    mask = np.zeros((80, 200), np.int32)
    for index in range(5):
        left = 5 + index * (width + apart)
        mask[10:60, left : left + (70 if index == 4 else width)] = 51 * (index + 1)
    assert np.array_equal(object_ids(mask, "a"), mask)


def test_a_smoothed_outline_is_one_object():
    large = cv2.circle(np.zeros((400, 400), np.uint8), (200, 200), 131, 255, -1)
    softened = [cv2.GaussianBlur(large, (0, 0), sigma) for sigma in (0.5, 2, 8)]
    softened += [cv2.resize(large, (n, n), interpolation=cv2.INTER_AREA) for n in (200, 100, 16)]
    softened.append(cv2.circle(large * 0, (99, 99), 30, 255, -1, cv2.LINE_AA))
    for soft in softened:
        assert np.array_equal(object_ids(soft, "a"), 255 * (soft > 127))


def test_ros_encodings():
    image = cv2.resize(np.uint8([[(40, 60, 200), (200, 120, 50)]]), (64, 48))
    mosaic = image[..., 1].copy()
    mosaic[::2, ::2], mosaic[1::2, 1::2] = image[::2, ::2, 2], image[1::2, 1::2, 0]
    y, u, v = av.VideoFrame.from_ndarray(image, "bgr24").to_ndarray(format="yuv444p")
    for fields in (
        raw("8UC4", np.dstack((image, y))),
        raw("nv12", np.vstack((y, np.dstack((u, v))[::2, ::2].reshape(24, 64))), 48),
        raw("nv21", np.vstack((y, np.dstack((v, u))[::2, ::2].reshape(24, 64))), 48),
        raw("nv24", np.vstack((y, np.dstack((u, v)).reshape(96, 64))), 48),
        compressed("png", image),
        compressed("rgb8; png compressed bgr8", image),
        compressed("yuv422; png compressed bgr8", image),
        compressed("rgb8; png compressed rgb8", image[..., ::-1]),
        compressed("bayer_rggb8; png compressed ", mosaic),
    ):
        picture = decode_message(SimpleNamespace(**fields), "it")
        assert error(picture, image) < 2, fields.get("format") or fields["encoding"]


@pytest.mark.parametrize("form", ["16UC1; png compressed ", "32FC1; compressedDepth png"])
def test_compressed_depth_is_refused(tmp_path, form):
    with pytest.raises(StreamsegError, match=f"depth has the encoding {form[:5]}"):
        segment(write_bag(tmp_path / "depth", [compressed(form, GREY.astype(np.uint16))]))


def test_bad_ros_messages_are_undecodable(frames):
    for fields in (
        *(raw(encoding, frames[0]) for encoding in ("bgr8", "nv21", "nv24")),
        compressed("png", frames[0]),
    ):
        for length in (0, 7, 180, 360):
            with pytest.raises(Undecodable):
                decode_message(SimpleNamespace(**fields | {"data": fields["data"][:length]}), "it")


def test_a_bags_bad_messages_are_skipped_and_counted(tmp_path, frames, caplog):
    sound = compressed("png", frames[0])
    empty, cut = (sound | {"data": sound["data"][:length]} for length in (0, 500))
    results = segment(write_bag(tmp_path / "run", [empty, sound, cut, sound]))
    assert [(result.index, result.media_time) for result in results] == [(1, 1), (3, 3)]
    assert f"frame 0 of {tmp_path / 'run'} is empty" in caplog.text
    with pytest.raises(StreamsegError, match=r"void holds no frames: frame 1 .* is empty"):
        segment(write_bag(tmp_path / "void", [empty, empty]))
