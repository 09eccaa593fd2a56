"""How each of the three servers is set up and started."""

import base64
import os
import pwd
import secrets
import shutil
import ssl
import stat
import tempfile
import uuid
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from pathlib import Path

from local_cluster.server import (
    HOST,
    JAVA_OPTIONS,
    Server,
    fetch_artifacts,
    program,
    run,
    write_options,
)

CERTIFICATE, KEY = "certificate.pem", "key.pem"
CHANGE_READER = "changes"  # the Kafka user who may read the change log, and nothing else


class Neo4j(Server):
    name = user = "neo4j"
    artifacts = ("org.neo4j:neo4j:5.26.30:jar",)

    def install(self) -> None:
        options = {
            "server.bolt.enabled": "true",
            "server.bolt.listen_address": self.address,
            "server.bolt.advertised_address": self.address,
            "server.bolt.telemetry.enabled": "false",
            "server.http.enabled": "false",
            "server.memory.pagecache.size": "1g",
            "db.tx_log.preallocate": "false",
            "db.tx_log.rotation.retention_policy": "keep_none",
            "dbms.usage_report.enabled": "false",
        }
        if self.tls:
            options |= {
                "server.bolt.tls_level": "REQUIRED",
                "dbms.ssl.policy.bolt.enabled": "true",
                "dbms.ssl.policy.bolt.base_directory": str(self.folder),
                "dbms.ssl.policy.bolt.private_key": KEY,
                "dbms.ssl.policy.bolt.public_certificate": CERTIFICATE,
            }
        write_options(self.home / "conf/neo4j.conf", options)
        # From a file, since every user of the machine can see a command's arguments.
        arguments = self.home / "arguments"
        arguments.write_text(f"org.neo4j.cli.AdminTool dbms set-initial-password {self.password}")
        places = ["env", f"NEO4J_HOME={self.home}", f"NEO4J_CONF={self.home / 'conf'}"]
        run(*places, *_java(self.artifacts), f"@{arguments}", folder=self.home)
        arguments.unlink()

    def launch(self) -> None:
        packages = ("java.nio", "java.io", "sun.nio.ch")
        opens = [f"--add-opens=java.base/{package}=ALL-UNNAMED" for package in packages]
        places = [f"--home-dir={self.home}", f"--config-dir={self.home / 'conf'}"]
        main = ["org.neo4j.server.CommunityEntryPoint", *places]
        self.spawn([*_java(self.artifacts), "-Xmx2g", *opens, *main, "--console-mode"])

    def ready(self) -> bool:
        return "Started." in self.log_text()


class Kafka(Server):
    name, user = "kafka", "ground"
    artifacts = ("org.apache.kafka:kafka_2.13:4.3.1:jar", "org.slf4j:slf4j-simple:1.7.36:jar")

    def install(self) -> None:
        reader_password = secrets.token_hex(24)
        (self.folder / f"{CHANGE_READER}.password").write_text(reader_password)
        controller = f"{HOST}:{self.ports[1]}"
        listeners = f"CLIENT://{self.address},CONTROLLER://{controller}"
        protocol = "SASL_SSL" if self.tls else "SASL_PLAINTEXT"
        login = (
            "org.apache.kafka.common.security.plain.PlainLoginModule required "
            f'username="{self.user}" password="{self.password}" user_{self.user}="{self.password}" '
            f'user_{CHANGE_READER}="{reader_password}";'
        )
        options = {
            "process.roles": "broker,controller",
            "node.id": 1,
            "log.dirs": "data",
            "listeners": listeners,
            "advertised.listeners": listeners,
            "listener.security.protocol.map": f"CLIENT:{protocol},CONTROLLER:SASL_PLAINTEXT",
            "inter.broker.listener.name": "CLIENT",
            "controller.listener.names": "CONTROLLER",
            "controller.quorum.bootstrap.servers": controller,
            "sasl.enabled.mechanisms": "PLAIN",
            "sasl.mechanism.inter.broker.protocol": "PLAIN",
            "sasl.mechanism.controller.protocol": "PLAIN",
            "listener.name.client.plain.sasl.jaas.config": login,
            "listener.name.controller.plain.sasl.jaas.config": login,
            "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
            "super.users": f"User:{self.user}",
            "auto.create.topics.enable": "false",
            "offsets.topic.num.partitions": 1,
            "offsets.topic.replication.factor": 1,
            "group.initial.rebalance.delay.ms": 0,
        }
        if self.tls:
            pair = [(self.folder / name).read_text() for name in (KEY, CERTIFICATE)]
            (self.home / "keystore.pem").write_text("".join(pair))
            options |= {
                "ssl.keystore.type": "PEM",
                "ssl.keystore.location": "keystore.pem",
                "ssl.truststore.type": "PEM",
                "ssl.truststore.location": f"../{CERTIFICATE}",
            }
        write_options(self.home / "server.properties", options)
        cluster_id = base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")
        tool = ["kafka.tools.StorageTool", "format", "--standalone", "-c", "server.properties"]
        run(*_java(self.artifacts), *tool, f"--cluster-id={cluster_id}", folder=self.home)

    def launch(self) -> None:
        self.spawn([*_java(self.artifacts), "-Xmx512m", "kafka.Kafka", "server.properties"])

    def ready(self) -> bool:
        return "Kafka Server started" in self.log_text()


class Elasticsearch(Server):
    """Elastic's minimal build. It refuses to run as root, so root runs it as `nobody`."""

    name, user = "elasticsearch", "elastic"
    artifacts = ("org.elasticsearch.distribution.integ-test-zip:elasticsearch:8.19.4:zip",)

    def install(self) -> None:
        shutil.unpack_archive(next(fetch_artifacts(self.artifacts).glob("*.zip")), self.home)
        [unpacked] = self.home.iterdir()
        for path in list(unpacked.iterdir()):
            path.rename(self.home / path.name)
        unpacked.rmdir()
        for path in (self.home / "bin").iterdir():
            path.chmod(0o700)
        config = self.home / "config"
        (self.home / "tmp").mkdir()
        java = [*JAVA_OPTIONS, "-Xms1g", "-Xmx1g", "-Djava.io.tmpdir=${ES_TMPDIR}"]
        (config / "jvm.options").write_text("\n".join(java))
        options = {
            "discovery.type": "single-node",
            "network.host": HOST,
            "http.port": self.ports[0],
            "transport.port": self.ports[1],
            "xpack.security.enabled": "true",
            "xpack.security.autoconfiguration.enabled": "false",
            "cluster.routing.allocation.disk.threshold_enabled": "false",
        }
        if self.tls:
            for name in (KEY, CERTIFICATE):
                shutil.copy(self.folder / name, config)
            options |= {
                "xpack.security.http.ssl.enabled": "true",
                "xpack.security.http.ssl.key": KEY,
                "xpack.security.http.ssl.certificate": CERTIFICATE,
            }
        write_options(config / "elasticsearch.yml", options, ": ")
        add = ["bin/elasticsearch-keystore", "add", "--stdin", "--force", "bootstrap.password"]
        run("env", *self._environment(), *add, folder=self.home, stdin=self.password)

    def launch(self) -> None:
        identity = {}
        if os.geteuid() == 0:
            nobody = pwd.getpwnam("nobody")
            identity = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
            self._move_where_readable()
            run("chown", "-R", f"{nobody.pw_uid}:{nobody.pw_gid}", ".", folder=self.home)
        self.spawn(["env", *self._environment(), "bin/elasticsearch"], **identity)

    def ready(self) -> bool:
        client = HTTPConnection(self.address, timeout=10)
        if self.tls:
            context = ssl.create_default_context(cafile=self.folder / CERTIFICATE)
            client = HTTPSConnection(self.address, timeout=10, context=context)
        login = base64.b64encode(f"{self.user}:{self.password}".encode()).decode()
        path = "/_cluster/health?wait_for_status=yellow&timeout=5s"
        try:
            client.request("GET", path, headers={"Authorization": f"Basic {login}"})
            return client.getresponse().status == 200
        except (OSError, HTTPException):
            return False
        finally:
            client.close()

    def stop(self) -> None:
        super().stop()
        if self.home.is_symlink():
            away = self.home.resolve()
            self.home.unlink()
            shutil.move(away, self.home)
            away.parent.rmdir()

    def _environment(self) -> list[str]:
        return [
            f"ES_JAVA_HOME={program('java').parents[1]}",
            f"ES_TMPDIR={self.home.resolve()}/tmp",
        ]

    def _move_where_readable(self) -> None:
        """While it runs, keep its home where the user `nobody` can read it, and leave a symlink."""
        if not all(path.stat().st_mode & stat.S_IXOTH for path in self.home.resolve().parents):
            away = Path(tempfile.mkdtemp(prefix="ground-", dir="/var/tmp"))
            away.chmod(0o711)
            self.home.symlink_to(shutil.move(self.home, away))


def _java(artifacts: tuple[str, ...]) -> list[str | Path]:
    return [program("java"), *JAVA_OPTIONS, "-cp", fetch_artifacts(artifacts) / "*"]
