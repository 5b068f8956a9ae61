"""`gatekeeper dev`, for tests that run the manual's examples as a reader would."""

import re
import shlex

from tests.support.commands import command, environment
from tests.support.processes import Child


class DevelopmentStack(Child):
    def __init__(self, *arguments, **options):
        ports = ("--port", 0, "--registry-port", 0)
        super().__init__(command("gatekeeper", "dev", *ports, *arguments), env=environment(), **options)
        self.wait_until(lambda: "Watching" in self.output(), "it was watching its folder")
        self.proxy_url = re.search(r"^Proxy +(\S+)", self.output(), re.MULTILINE)[1]
        exports = re.findall(r"^export (\w+)=(.*)$", self.output(), re.MULTILINE)
        self.variables = {name: shlex.split(value)[0] for name, value in exports}
