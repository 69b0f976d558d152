"""Every kind of input that a uri can name."""

from streamseg.sources.inputs.base import LiveInput, StoredInput
from streamseg.sources.inputs.camera import CameraInput
from streamseg.sources.inputs.files import BagInput, ImageInput, ReplayInput, VideoInput
from streamseg.sources.inputs.pipes import LivePipeInput, PipeInput
from streamseg.sources.inputs.ros import RosInput
from streamseg.sources.settings import SourceSettings

# The first to recognise a uri reads it, so a new scheme goes at the top.
INPUTS: list[type[StoredInput | LiveInput]] = [
    RosInput,
    CameraInput,
    LivePipeInput,
    ReplayInput,
    PipeInput,
    BagInput,
    ImageInput,
    VideoInput,
]


def input_for(settings: SourceSettings) -> StoredInput | LiveInput:
    return next(each for kind in INPUTS if (each := kind(settings)).recognises())
