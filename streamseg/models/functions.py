"""A user's own detector, named as `module:function`."""

import contextlib
import importlib
import importlib.util
import re
import sys
from collections.abc import Callable
from importlib.machinery import PathFinder
from operator import attrgetter
from pathlib import Path

from streamseg.arrays import Image
from streamseg.base.errors import StreamsegError, cause_of
from streamseg.base.paths import user_path

Function = Callable[[Image], object]


def names_a_function(name: str) -> bool:
    return ":" in name and not user_path(name).is_dir()


def check_function(name: str) -> None:
    """Without importing its module, which may load a model."""
    if not re.fullmatch(r"\w+(\.\w+)*:\w+(\.\w+)*", name) or ".py:" in name:
        raise StreamsegError(f"{name!r} is not MODULE:FUNCTION, such as yolo:detect for yolo.py")
    package = re.split(r"[.:]", name)[0]
    is_here = package in sys.modules or PathFinder.find_spec(package, [str(Path.cwd())])
    if not (is_here or importlib.util.find_spec(package)):
        raise StreamsegError(f"there is no module {package!r}, here or installed, for {name}")


def load_function(name: str) -> Function:
    """What it prints goes to standard error, since results may be going to standard output."""
    module_name, _, attribute = name.partition(":")
    if (here := str(Path.cwd())) not in sys.path:
        sys.path.append(here)
    try:
        with contextlib.redirect_stdout(sys.stderr):
            module = importlib.import_module(module_name)
    except (Exception, SystemExit) as error:
        raise StreamsegError(f"cannot import {module_name}: {cause_of(error)}") from None
    function = None
    with contextlib.suppress(AttributeError):
        function = attrgetter(attribute)(module)
    if not callable(function):
        place = getattr(module, "__file__", None) or module_name
        raise StreamsegError(f"{place} has no function {attribute!r}")

    def call(image: Image) -> object:
        with contextlib.redirect_stdout(sys.stderr):
            return function(image)

    return call
