"""Sets up the client of the Hugging Face hub, from which the networks come."""

_LONGEST_WAIT = 86_400  # seconds


def prepare_hub_client() -> None:
    from huggingface_hub import constants
    from huggingface_hub.utils import logging as hub_logging
    from huggingface_hub.utils.tqdm import disable_progress_bars

    constants.HF_HUB_DISABLE_TELEMETRY = True
    # Behind a caching mirror these are often set to decades, which overflows epoll's timeout.
    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, _LONGEST_WAIT)
    constants.HF_HUB_DOWNLOAD_TIMEOUT = min(constants.HF_HUB_DOWNLOAD_TIMEOUT, _LONGEST_WAIT)
    hub_logging.set_verbosity_error()
    disable_progress_bars()
