"""Every output. An entry gives the sink its setting, and the command line its option."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib import import_module

from streamseg.outputs.destinations import (
    BrokerUrl,
    Destination,
    Endpoint,
    File,
    PngFolder,
    RosTopics,
)


@dataclass(frozen=True)
class Output:
    name: str
    help: str
    destination: Destination
    writer: str  # a `Writer` as module:class, imported on use so that --help stays quick
    flags: Mapping[str, str] = field(default_factory=dict)  # its own switches, with their help
    files: Mapping[str, str] = field(default_factory=dict)  # and its options that name a file
    # And those that take other text, with their metavar and help. Outputs may share them.
    texts: Mapping[str, tuple[str, str]] = field(default_factory=dict)
    needs_picture: bool = False
    takes_picture: bool = False  # if the graph gives the sink one
    needs_events: bool = False
    appends: bool = False  # a later run can go on in the same file
    extra: str = ""  # that must be installed

    @property
    def options(self) -> tuple[str, ...]:
        return *self.flags, *self.files, *self.texts

    def load(self) -> type:
        """A module that begins with a dot is in this package."""
        module, _, name = self.writer.partition(":")
        return getattr(import_module(module, __package__), name)


_MOVIE = File(".mp4", ".m4v", ".mov", ".mkv")
_ROS_NAMES = {
    "ros_prefix": ("NAME", "What the ROS topics' names begin with; streamseg if unset."),
    "ros_frame": ("FRAME", "Your tf frame on the ground under the camera, for the scan."),
}
OUTPUTS = [
    Output(
        "jsonl",
        "One line of JSON a frame; - is standard output.",
        File(or_stdout=True),
        ".jsonl:JsonlWriter",
        flags={"rle": "Add COCO RLE to the JSON lines.", "polygons": "Add polygons to them."},
        appends=True,
    ),
    Output(
        "events",
        "One line of JSON an event, when watching.",
        File(or_stdout=True),
        ".jsonl:EventWriter",
        appends=True,
        needs_events=True,
    ),
    Output("labels", "One 16-bit PNG a frame.", PngFolder(), ".label_images:LabelWriter"),
    Output("davis", "One DAVIS palette PNG a frame.", PngFolder(), ".label_images:DavisWriter"),
    Output("label_video", "The labels, as FFV1.", File(".mkv"), ".video:LabelVideoWriter"),
    Output(
        "bag",
        "What --ros publishes, and the tables, as a ROS 2 bag.",
        File(".mcap"),
        ".bag:BagWriter",
        texts=_ROS_NAMES,
        takes_picture=True,
        extra="ros",
    ),
    Output(
        "ros",
        "Publish labels, overlay, things, scan and grid on ROS 2 topics.",
        RosTopics(),
        ".ros:RosWriter",
        texts=_ROS_NAMES,
        takes_picture=True,
        extra="ros",
    ),
    Output("video", "The overlay, as H.264.", _MOVIE, ".video:OverlayWriter", needs_picture=True),
    Output("publish", "PORT, HOST:PORT or ipc://PATH.", Endpoint(), ".publisher:Publisher"),
    Output(
        "mqtt",
        "Events, counts and occupancy, to mqtt://HOST:PORT/PREFIX or mqtts://...",
        BrokerUrl(),
        ".mqtt:MqttWriter",
        files={"mqtt_ca_file": "The certificates to trust, in place of the system's."},
        needs_events=True,
        extra="mqtt",
    ),
]
_OF_ALL_FILES = [
    ("overwrite", "", "Replace existing output."),
    ("append", "", "Go on after existing output."),
    ("split", "TIME,SIZE", "Record in parts, such as 1h or 500MB; names may hold %Y, %m, %d..."),
    ("keep", "TIME,SIZE", "Delete each output's oldest parts beyond this, such as 30d,50GB."),
    ("only_things", "SECONDS", "Record only while things are in view, and so long around it."),
]


def sink_options() -> list[tuple[str, str, str]]:
    """The name, metavar and help of each of the sink's settings. A switch has no metavar."""
    options = []
    for output in OUTPUTS:
        options.append((output.name, output.destination.metavar, output.help))
        options += [(name, "", text) for name, text in output.flags.items()]
        options += [(name, "FILE", text) for name, text in output.files.items()]
        options += [(name, *described) for name, described in output.texts.items()]
    return [*dict.fromkeys(options), *_OF_ALL_FILES]
