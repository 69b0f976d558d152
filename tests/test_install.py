"""What a user gets from pip, and that it runs wherever it is put."""

import ast
import os
import re
import shutil
import subprocess
import sys
import tomllib
import warnings
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest
from helpers import COMMAND, cli, read_video

ROOT = Path(__file__).parent.parent
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
EXTRAS = PROJECT["optional-dependencies"]
LAYOUT = {"streamseg": "streamseg", "nodes": "streamseg/nodes", "configs": "streamseg/configs"}

# Root may write anywhere, so it becomes a user whom the system does not know. That user may read
# every file, since Python itself may be in root's home.
STRANGER = [
    *("setpriv", "--reuid=54321", "--regid=54321", "--clear-groups"),
    *("--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search"),
]


def name_of(requirement):
    return re.match(r"[\w.-]+", requirement)[0].lower().replace("_", "-")


def files_in(folder):
    paths = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return {path for path in paths if "__pycache__" not in path.parts}


def test_every_requirement_has_a_floor_and_a_cap():
    for line in (*PROJECT["dependencies"], *(line for each in EXTRAS.values() for line in each)):
        assert name_of(line) == "streamseg" or re.search(r">=[\d.rc]+,<[\d.]+", line), line


def test_every_library_that_we_import_is_declared():
    extras = (line for name, lines in EXTRAS.items() if name != "dev" for line in lines)
    declared = set(map(name_of, (*PROJECT["dependencies"], *extras)))
    modules = set()
    for path in (path for folder in LAYOUT for path in (ROOT / folder).rglob("*.py")):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                modules |= {alias.name.partition(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and not node.level:
                modules.add(node.module.partition(".")[0])
    providers = packages_distributions()
    for module in modules - sys.stdlib_module_names - {"streamseg", "rclpy"}:  # ROS brings that
        assert declared & set(map(name_of, providers.get(module, [module]))), module


def test_the_demo(tmp_path):
    done = cli("demo", "--max-frames", 9, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert len(read_video(tmp_path / "streamseg-demo.mp4")) == 9


def test_a_deprecation_fails_here_and_in_a_nodes_process(tmp_path, video):
    with pytest.raises(DeprecationWarning):
        warnings.warn("old", DeprecationWarning, stacklevel=1)
    done = cli("segment", video, "--set=superpixelizer.type=outdated_node:Outdated")
    assert done.returncode == 1 and "DeprecationWarning: old" in done.stderr, done.stderr


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """A read-only install, made from a git URL of the checkout as it is now."""
    source, site = tmp_path_factory.mktemp("source"), tmp_path_factory.mktemp("site")
    shutil.copytree(ROOT, source, ignore=shutil.ignore_patterns(".*"), dirs_exist_ok=True)
    shutil.copy(ROOT / ".gitignore", source)
    git = ["git", "-c", "user.name=a", "-c", "user.email=a@localhost", "-c", "commit.gpgsign=false"]
    for arguments in (["init", "-q"], ["add", "."], ["commit", "-qm", "All"]):
        subprocess.run([*git, *arguments], cwd=source, check=True)
    install = ["install", "--quiet", "--no-deps", "--no-build-isolation", "--target", site]
    subprocess.run([sys.executable, "-m", "pip", *install, f"git+{source.as_uri()}"], check=True)
    subprocess.run(["chmod", "-R", "a-w", site], check=True)
    yield site
    subprocess.run(["chmod", "-R", "u+w", site], check=True)


def test_an_install_from_git_holds_every_file(site):
    expected = {to / path for name, to in LAYOUT.items() for path in files_in(ROOT / name)}
    assert {"streamseg" / path for path in files_in(site / "streamseg")} == expected
    assert not (site / "nodes").exists()


@pytest.fixture
def homeless(site, tmp_path):
    """Runs a command on that install, in a folder that anyone may write to, like /tmp."""
    tmp_path.chmod(0o1777)
    caches = ("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR", "HF_HOME", "HF_HUB_CACHE")
    environment = {name: value for name, value in os.environ.items() if name not in caches}
    environment["PYTHONPATH"] = os.pathsep.join([str(site), os.environ["PYTHONPATH"]])
    user = STRANGER if os.geteuid() == 0 else []

    def run(*command, home):
        home = home or (None if user else site)  # a known user always has one
        done = subprocess.run(
            [*user, *command],
            cwd=tmp_path,
            env=environment | ({"HOME": str(home)} if home else {}),
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stderr
        return done

    return run


def test_a_read_only_install_runs_without_a_home(homeless, tmp_path):
    done = homeless(*COMMAND, "demo", "--max-frames=9", home=None)
    assert done.stderr.count("compiling") == 1 and "NUMBA_CACHE_DIR" in done.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["streamseg-demo.mp4"]
    assert len(read_video(tmp_path / "streamseg-demo.mp4")) == 9


@pytest.mark.usefixtures("network")
@pytest.mark.parametrize("has_home", [False, True])
def test_the_network_loads_without_a_writable_home(homeless, site, tmp_path, has_home):
    code = "from streamseg.learned import backbone as b; b.Backbone(b.load_model('', ''))"
    done = homeless(sys.executable, "-c", code, home=site if has_home else None)
    assert not done.stderr and not any(tmp_path.iterdir())


def test_kernels_that_the_installer_compiled_serve_a_user_who_cannot_write(homeless, tmp_path):
    (built := tmp_path / "built").mkdir()
    (built / "main.py").write_text(
        "from streamseg.base.kernels import kernel\n"
        "double = kernel(lambda x: 2 * x)\n"
        "print(double(4), len(double.stats.cache_hits))\n"
    )
    command = sys.executable, built / "main.py"
    subprocess.run(command, env=os.environ | {"NUMBA_CACHE_DIR": ""}, check=True)
    for folder in (built, built / "__pycache__"):
        folder.chmod(0o555)
    assert homeless(*command, home=built).stdout == "8 1\n"
