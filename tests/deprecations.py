"""The warnings that fail a test: deprecations that are laid at the door of our own code."""

_OURS = r"(streamseg(\..+)?|__main__|test_\w+|conftest|helpers|camera|\w+_nodes?)$"

# Message, category and module, as `warnings.filterwarnings` takes them.
FILTERS = [
    ("", DeprecationWarning, _OURS),
    ("", PendingDeprecationWarning, _OURS),
    ("", FutureWarning, _OURS),
    (".*deprecat", Warning, _OURS),  # some libraries have categories of their own
]
