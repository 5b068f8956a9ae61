"""What the deployment files say, run on this machine without containers."""

import json
import os
import re
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

from tests.support.commands import environment
from tests.support.processes import Child
from tests.support.shared import ROOT, unavailable
from tests.support.tools import CACHE

DEPLOY = ROOT / "deploy"


def program(*names):
    return next(filter(None, map(shutil.which, names)), None) or unavailable(f"{names[0]} is not installed")


def succeeds(*command, **options):
    """What a command prints, which must end with 0."""
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=180, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def maven_jar(group, name, version):
    jar = CACHE / f"{name}-{version}.jar"
    if not jar.exists():
        goal = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy"
        options = f"-Dartifact={group}:{name}:{version}", f"-DoutputDirectory={CACHE}"
        succeeds(program("mvn"), "--batch-mode", "--quiet", goal, *options)
    return jar


@cache
def compose_services(**variables):
    """The services of docker-compose.yml, as Compose itself reads them."""
    cached = CACHE / "compose/bin/docker-compose"
    compose = [cached] if cached.exists() else [program("docker"), "compose"]
    if subprocess.run([*compose, "version"], capture_output=True).returncode:
        unavailable("Docker Compose is not installed")
    options = ["--env-file", os.devnull, "config", "--format", "json"]
    env = {name: os.environ[name] for name in ("PATH", "HOME") if name in os.environ} | variables
    return json.loads(succeeds(*compose, *options, cwd=ROOT, env=env))["services"]


class Host:
    """Puts this machine's addresses and paths in place of a container's."""

    def __init__(self, places):
        self._places = {"0.0.0.0": "127.0.0.1"} | {old: str(new) for old, new in places.items()}
        self._pattern = re.compile("|".join(map(re.escape, sorted(self._places, key=len, reverse=True))))

    def translate(self, text):
        text = self._pattern.sub(lambda found: self._places[found[0]], text)
        elsewhere = re.findall(r"\b(?:https?|postgresql)://(?!(?:[^/@\s]+@)?127\.0\.0\.1:)\S+", text)
        assert not elsewhere, f"no service has the address {elsewhere}"
        return text

    def start(self, command, variables=None):
        return Child(map(self.translate, command), env=self._environment(variables))

    def run(self, command, variables=None):
        return succeeds(*map(self.translate, command), env=self._environment(variables))

    def passes(self, probe):
        command = list(map(self.translate, probe))
        return subprocess.run(command, env=self._environment(), capture_output=True).returncode == 0

    def _environment(self, variables=None):
        """As in the image, our two commands and `python` come first on the PATH."""
        own = {name: self.translate(value) for name, value in (variables or {}).items()}
        return environment(own | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"})
