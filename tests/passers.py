"""A scene in which one red box passes, and a graph that finds it by its colour alone.

With it, a test of events and their outputs does not depend on how things are found.
"""

from helpers import RED, backdrop, paste

LINE, ZONE = 'gate/+#%"<b>ü門', "bay\0\n1"
STORY = ["appeared", "crossed", "entered", "exited", "left"]
GRAPH = r"""
[nodes.source]
uri = '{uri}'

[nodes.object_tracker]
type = "red_things:RedThings"
inputs = ["source"]

[nodes.events]
inputs = ["object_tracker"]
lines = {{ 'gate/+#%"<b>ü門' = [60, 0, 60, 120] }}
zones = {{ "bay\u0000\n1" = [[110, 0], [160, 0], [160, 120], [110, 120]] }}

[nodes.sink]
inputs = ["source", "events"]
"""


def scene(places):
    frames = []
    for x in places:
        image, truth = backdrop()
        paste(image, truth, x, 45, (24, 30), RED, 3)
        frames.append(image)
    return frames


def passing():
    return scene([-30] * 30 + list(range(-24, 204, 4)) + [300] * 10)


def graph_for(video, folder):
    path = folder / "graph.toml"
    path.write_text(GRAPH.format(uri=video))
    return path
