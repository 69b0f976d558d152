"""The settings of a source, whatever its kind."""

from typing import Annotated, Literal

from msgspec import Meta

from streamseg.runtime.node import NodeSettings, Share

Polygon = Annotated[list[tuple[Share, Share]], Meta(min_length=3, max_length=64)]


class SourceSettings(NodeSettings, frozen=True):
    uri: Annotated[
        str | int,
        Meta(description="a file, pipe, folder, bag, URL, ros:TOPIC, device or camera"),
    ] = ""
    max_frames: Annotated[int, Meta(ge=1, description="stop after this many frames")] | None = None
    fps: Annotated[
        float, Meta(ge=0.001, le=1000, description="the rate of frames that carry no times")
    ] = 30.0
    work_pixels: Annotated[
        int, Meta(ge=1024, le=1_000_000, description="the area to which frames are reduced")
    ] = 57_600
    skip_still: Annotated[
        bool, Meta(description="let nodes repeat their results while nothing changes")
    ] = True
    key_ms: Annotated[
        float,
        Meta(ge=0, le=1000, description="between keyframes in a busy scene; 0 is every frame"),
    ] = 90.0
    topic: Annotated[str, Meta(description="of a ROS 2 bag that has several image topics")] = ""
    camera_info: Annotated[str, Meta(description="its ROS topic, if not beside the images")] = ""
    rotate: Annotated[Literal[0, 90, 180, 270], Meta(description="degrees clockwise")] = 0
    ignore: Annotated[str, Meta(description="an image, white where the view is ignored")] = ""
    ignore_areas: Annotated[
        list[Polygon],
        Meta(max_length=32, description="more to ignore: corners as X, Y shares of the frame"),
    ] = []
    live: Annotated[bool, Meta(description="treat a video file or a pipe as a camera")] = False
    loop: Annotated[bool, Meta(description="play a video file live, again and again")] = False
    speed: Annotated[float, Meta(ge=0.01, le=100, description="of a file played live")] = 1.0
    transport: Annotated[Literal["tcp", "udp"], Meta(description="for RTSP")] = "tcp"
    username_env: Annotated[str, Meta(description="the variable that holds the user name")] = (
        "STREAMSEG_USERNAME"
    )
    password_env: Annotated[str, Meta(description="the variable that holds the password")] = (
        "STREAMSEG_PASSWORD"
    )
    ca_file: Annotated[
        str, Meta(description="a PEM certificate to trust, in place of the system's")
    ] = ""
    tls_name: Annotated[
        str, Meta(pattern=r"^[\w.:-]*$", description="in the certificate, if not the URL's host")
    ] = ""
    camera_size: Annotated[
        str, Meta(pattern=r"^(\d+x\d+)?$", description="of a local camera, such as 1280x720")
    ] = ""
    camera_fps: (
        Annotated[float, Meta(gt=0, le=1000, description="of a local camera, or of snapshots")]
        | None
    ) = None
    camera_format: Annotated[
        str, Meta(pattern=r"^\w*$", description="of a local camera, such as mjpeg or yuyv422")
    ] = ""
    connect_seconds: Annotated[
        float, Meta(ge=0, description="how long a camera may take to appear or answer")
    ] = 10.0
    stall_seconds: Annotated[
        float, Meta(ge=0.2, le=600, description="without a frame, before reconnecting")
    ] = 2.0
    max_lag_seconds: Annotated[
        float,
        Meta(ge=0, le=600, description="later frames are dropped (RTSP) or stale (ROS); 0 is off"),
    ] = 0.5
