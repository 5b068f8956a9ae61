"""Real Apache Kafka in KRaft mode on loopback, with the means to break it."""

import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

from tests.support.kafka_topics import Topics
from tests.support.processes import Child, file_lock, free_port
from tests.support.shared import unavailable

VERSION = "4.4.0"
CLUSTER_ID = "Z2F0ZWtlZXBlci10ZXN0cw"
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "kafka-gatekeeper" / VERSION

_POM = f"""<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>tests</groupId><artifactId>broker</artifactId><version>1</version>
  <dependencies>
    <dependency>
      <groupId>org.apache.kafka</groupId><artifactId>kafka_2.13</artifactId><version>{VERSION}</version>
    </dependency>
    <dependency>
      <groupId>org.slf4j</groupId><artifactId>slf4j-simple</artifactId><version>1.7.36</version>
    </dependency>
  </dependencies>
</project>"""

# A quick start and a small footprint matter more here than peak speed.
_JVM_OPTIONS = [
    "-Xms64m",
    "-Xmx512m",
    "-XX:+UseSerialGC",
    "-XX:TieredStopAtLevel=1",
    "-XX:-UsePerfData",
    "-XX:+UnlockDiagnosticVMOptions",
    "-XX:-BytecodeVerificationRemote",
    "-Djava.net.preferIPv4Stack=true",
    "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
    "-Dorg.slf4j.simpleLogger.log.kafka.server.KafkaRaftServer=info",
]

_SETTINGS = {
    "process.roles": "broker,controller",
    "controller.listener.names": "CONTROLLER",
    "inter.broker.listener.name": "PLAIN",
    "listener.security.protocol.map": "PLAIN:PLAINTEXT,CONTROLLER:PLAINTEXT,SASL:SASL_PLAINTEXT",
    "auto.create.topics.enable": "false",
    "offsets.topic.num.partitions": 1,
    "transaction.state.log.num.partitions": 1,
    "transaction.abort.timed.out.transaction.cleanup.interval.ms": 1000,
    "group.initial.rebalance.delay.ms": 0,
    "group.min.session.timeout.ms": 1000,
    "log.cleaner.dedupe.buffer.size": 2**21,
    "log.index.size.max.bytes": 2**16,
    "quota.window.num": 2,  # so that a quota bites after a second, and not after ten
    "num.network.threads": 2,
    "num.io.threads": 4,
    "background.threads": 2,
}


def _jars():
    """The folder of Kafka's jars, which Maven fetches on first use."""
    jars = CACHE / "jars"
    if not shutil.which("java"):
        unavailable("Java is not installed, and Apache Kafka needs it")
    CACHE.mkdir(parents=True, exist_ok=True)
    with file_lock(CACHE / "lock"):
        if not jars.exists():
            _fetch(jars)
    return jars


def _fetch(jars):
    maven = shutil.which("mvn") or unavailable("Maven is not installed, and it fetches Apache Kafka")
    with tempfile.TemporaryDirectory(dir=CACHE) as folder:
        Path(folder, "pom.xml").write_text(_POM)
        goal = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"
        arguments = [maven, "--batch-mode", "--quiet", goal, "-DoutputDirectory=jars"]
        fetched = subprocess.run(arguments, cwd=folder, capture_output=True, text=True)
        if fetched.returncode:
            unavailable(f"Maven could not fetch Apache Kafka:\n{fetched.stdout[-2000:]}")
        Path(folder, "jars").rename(jars)


class KafkaCluster(Topics):
    """Brokers numbered from 1, running inside a `with` block.

    `users` maps names to passwords, and opens a second listener that asks for SASL/PLAIN.
    With `acls`, those users may do only what an ACL allows; `bootstrap_servers` stays all-powerful.
    """

    def __init__(self, brokers=1, *, users=None, acls=False, settings=None):
        self._ports = {
            broker: {listener: free_port() for listener in ("PLAIN", "CONTROLLER", "SASL")}
            for broker in range(1, brokers + 1)
        }
        super().__init__(self._addresses("PLAIN"), replicas=brokers)
        self.brokers = list(self._ports)
        self._users = users or {}
        self._settings = _SETTINGS | self._quorum() | self._security(acls) | (settings or {})
        self._children = {}

    def __enter__(self):
        self._java = ["java", *_JVM_OPTIONS, "-cp", f"{_jars()}/*"]
        self._folder = Path(tempfile.mkdtemp(prefix="kafka-"))
        try:
            for formatter in [self._format(broker) for broker in self.brokers]:
                assert formatter.process.wait() == 0, formatter.output()
            self.restart(*self.brokers)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *exception):
        self.kill(*self._children)
        shutil.rmtree(self._folder)

    def sasl_config(self, user):
        """The librdkafka settings with which `user` connects."""
        return {
            "bootstrap.servers": self._addresses("SASL"),
            "security.protocol": "SASL_PLAINTEXT",
            "sasl.mechanism": "PLAIN",
            "sasl.username": user,
            "sasl.password": self._users[user],
        }

    def kill(self, *brokers):
        for broker in brokers:
            self._children[broker].kill()

    def pause(self, *brokers):
        for broker in brokers:
            self._children[broker].process.send_signal(signal.SIGSTOP)

    def resume(self, *brokers):
        for broker in brokers:
            self._children[broker].process.send_signal(signal.SIGCONT)

    def restart(self, *brokers):
        """Start these brokers on the data they had, killing any that still runs, and wait for them."""
        self.kill(*self._children.keys() & brokers)
        for broker in brokers:
            self._children[broker] = Child([*self._java, "kafka.Kafka", self._properties(broker)])
        for child in map(self._children.get, brokers):
            child.wait_until(lambda child=child: "Kafka Server started" in child.output(), "Kafka started")

    def _addresses(self, listener):
        return ",".join(f"127.0.0.1:{ports[listener]}" for ports in self._ports.values())

    def _quorum(self):
        voters = (f"{broker}@127.0.0.1:{ports['CONTROLLER']}" for broker, ports in self._ports.items())
        in_sync = self.replicas // 2 + 1
        return {
            "controller.quorum.voters": ",".join(voters),
            "default.replication.factor": self.replicas,
            "offsets.topic.replication.factor": self.replicas,
            "transaction.state.log.replication.factor": self.replicas,
            "min.insync.replicas": in_sync,
            "transaction.state.log.min.isr": in_sync,
        }

    def _security(self, acls):
        accounts = " ".join(f'user_{name}="{password}"' for name, password in self._users.items())
        sasl = {
            "sasl.enabled.mechanisms": "PLAIN",
            "listener.name.sasl.plain.sasl.jaas.config": (
                f"org.apache.kafka.common.security.plain.PlainLoginModule required {accounts};"
            ),
        }
        authorizer = {
            "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
            "super.users": "User:ANONYMOUS",
        }
        return (sasl if self._users else {}) | (authorizer if acls else {})

    def _properties(self, broker):
        return self._folder / f"{broker}.properties"

    def _format(self, broker):
        listeners = [
            f"{listener}://127.0.0.1:{port}"
            for listener, port in self._ports[broker].items()
            if listener != "SASL" or self._users
        ]
        own = {"node.id": broker, "listeners": ",".join(listeners), "log.dirs": self._folder / str(broker)}
        properties = self._properties(broker)
        properties.write_text("".join(f"{name}={value}\n" for name, value in (self._settings | own).items()))
        return Child([*self._java, "kafka.tools.StorageTool", "format", "-t", CLUSTER_ID, "-c", properties])
