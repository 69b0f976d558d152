"""Results for the supervision library."""

import numpy as np
import supervision

from streamseg.base.results import Result


def to_detections(result: Result) -> supervision.Detections:
    if not result.regions:
        return supervision.Detections.empty()
    ids = np.array(list(result.regions))
    boxes = np.array([region.box for region in result.regions.values()], np.float32)
    boxes[:, 2:] += boxes[:, :2]
    confidences = [result.objects[each].confidence if result.objects else 1.0 for each in ids]
    return supervision.Detections(
        xyxy=boxes,
        mask=result.labels == ids.astype(np.uint16)[:, None, None],
        confidence=np.array(confidences, np.float32),
        class_id=np.zeros_like(ids),  # its annotators colour by class unless told otherwise
        tracker_id=ids,
    )
