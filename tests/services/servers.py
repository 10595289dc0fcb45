"""PostgreSQL, MinIO and MLflow, each started on a loopback port with its data in a new folder."""

import atexit
import base64
import copy
import functools
import glob
import http.client
import json
import os
import random
import shutil
import signal
import socket
import subprocess
import tempfile
import urllib.parse
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from tests.support.daemon import PATIENCE, ROOT, Reply, wait_until

# The user's own settings must not steer a test to the user's own servers.
for variable in list(os.environ):
    if variable.startswith(("AWS_", "PG", "MLFLOW_", "MINIO_")):
        del os.environ[variable]
os.environ.update(NO_PROXY="127.0.0.1", no_proxy="127.0.0.1", MLFLOW_DISABLE_TELEMETRY="true", DO_NOT_TRACK="true")


def output(*command, **keywords):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=5 * PATIENCE, **keywords)
    if done.returncode != 0:
        raise RuntimeError(f"{command[0]} ended with {done.returncode}:\n{done.stdout[-4000:]}{done.stderr[-4000:]}")
    return done.stdout.strip()


@functools.cache
def installed(name):
    """The folder of one of tests/environments."""
    return Path(output(ROOT / "tests" / "environment", name))


def program(name):
    return installed(os.environ.get("QUANTD_MLFLOW_ENVIRONMENT", "services")) / "bin" / name


@functools.cache
def shared(kind):
    """One running server of a kind, for all tests."""
    return kind().start()


def free_port():
    """Below the ports that the system hands out, so that it stays free while its server is down."""
    while True:
        with socket.socket() as probe, suppress(OSError):
            probe.bind(("127.0.0.1", random.randrange(20000, 32000)))
            return probe.getsockname()[1]


def unique(prefix):
    return prefix + os.urandom(6).hex()


def family(pid):
    """A process and its descendants."""
    children = []
    for path in glob.glob(f"/proc/{pid}/task/*/children"):
        with suppress(OSError):
            children += Path(path).read_text().split()
    return [pid] + [member for child in children for member in family(int(child))]


def scratch_folder():
    """In memory if there is room: MinIO syncs several files for each object."""
    in_memory = os.access("/dev/shm", os.W_OK) and shutil.disk_usage("/dev/shm").free > 4 << 30
    return Path(tempfile.mkdtemp(prefix="quantd-service-", dir="/dev/shm" if in_memory else None))


class Server:
    """A subclass gives command() and is_ready(). Starting again keeps the port and the data."""

    env = {}
    account = {}

    def __init__(self):
        self.folder = scratch_folder()
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.process = None
        atexit.register(shutil.rmtree, self.folder)
        atexit.register(self.crash)

    def start(self):
        with open(self.folder / "log", "ab") as log:
            self.process = subprocess.Popen(
                list(map(str, self.command())),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd=self.folder,
                env={**os.environ, **self.env},
                **self.account,
            )
        wait_until(lambda: self.process.poll() is not None or self.is_ready(), type(self).__name__)
        if self.process.poll() is not None:
            raise RuntimeError(f"{type(self).__name__} did not start:\n{(self.folder / 'log').read_text()[-4000:]}")
        return self

    def send(self, number):
        for pid in family(self.process.pid):
            with suppress(ProcessLookupError):
                os.kill(pid, number)

    def crash(self):
        if self.process and self.process.poll() is None:
            self.end()
            self.process.wait()

    def end(self):
        self.send(signal.SIGKILL)

    @contextmanager
    def down(self):
        self.crash()
        try:
            yield
        finally:
            self.start()

    @contextmanager
    def silent(self):
        """Its connections stay open, and nothing answers."""
        self.send(signal.SIGSTOP)
        try:
            yield
        finally:
            self.send(signal.SIGCONT)

    def request(self, method, path, body=None, headers=None):
        with closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)) as connection:
            connection.request(method, path, body, headers or {})
            response = connection.getresponse()
            return Reply(response.status, response.headers, response.read())

    def answers(self, path):
        with suppress(OSError):
            return self.request("GET", path).status == 200


class Postgres(Server):
    password = "pg-secret"

    def __init__(self):
        super().__init__()
        initdb = max(glob.glob("/usr/lib/postgresql/*/bin/initdb"), default=None) or shutil.which("initdb")
        if not initdb:
            raise RuntimeError("PostgreSQL's initdb is missing: install the package postgresql")
        self.bin = Path(initdb).resolve().parent
        (self.folder / "password").write_text(self.password)
        if os.geteuid() == 0:  # which PostgreSQL refuses to be
            self.account = {"user": "postgres", "group": "postgres"}
            for path in (self.folder, self.folder / "password"):
                shutil.chown(path, **self.account)
        self.make_data()

    def make_data(self):
        flags = ["--username=quantd", "--pwfile=password", "--auth=scram-sha-256", "--encoding=UTF8", "--no-sync"]
        output(self.bin / "initdb", *flags, "data", cwd=self.folder, **self.account)

    def command(self):
        settings = ["--listen_addresses=127.0.0.1", "--unix_socket_directories=", "--fsync=off"]
        return [self.bin / "postgres", "-D", "data", "-p", self.port, *settings]

    def is_ready(self):
        command = [self.bin / "pg_isready", "--quiet", "--dbname", self.address("postgres")]
        return subprocess.run(command).returncode == 0

    def end(self):
        """With no checkpoint, so that the next start recovers from the log."""
        self.process.send_signal(signal.SIGQUIT)

    def address(self, database):
        return f"postgresql://quantd:{self.password}@127.0.0.1:{self.port}/{database}"

    def sql(self, database, text):
        flags = ["--no-psqlrc", "--quiet", "--tuples-only", "--no-align", "--command", text]
        return output(self.bin / "psql", *flags, self.address(database))


class Standby(Postgres):
    """A read-only copy that follows `primary` until it is promoted."""

    def __init__(self, primary):
        self.primary = primary
        super().__init__()

    def make_data(self):
        flags = ["--pgdata=data", "--write-recovery-conf", "--checkpoint=fast", "--no-sync"]
        source = self.primary.address("postgres")
        output(self.bin / "pg_basebackup", *flags, "--dbname", source, cwd=self.folder, **self.account)


class Minio(Server):
    keys = {"AWS_ACCESS_KEY_ID": "quantd", "AWS_SECRET_ACCESS_KEY": "s3-secret"}
    env = {
        "MINIO_ROOT_USER": keys["AWS_ACCESS_KEY_ID"],
        "MINIO_ROOT_PASSWORD": keys["AWS_SECRET_ACCESS_KEY"],
        "MINIO_UPDATE": "off",
        "MINIO_CALLHOME_ENABLE": "off",
        "MINIO_BROWSER": "off",
    }

    def command(self):
        return [program("minio"), "server", "data", "--address", f"127.0.0.1:{self.port}", "--certs-dir", "certs"]

    def is_ready(self):
        return self.answers("/minio/health/cluster")

    def signed_call(self, service, path, *flags):
        signing = ["--aws-sigv4", f"aws:amz:us-east-1:{service}", "--user", ":".join(self.keys.values())]
        return output("curl", "--disable", "--silent", "--show-error", "--fail", *signing, *flags, self.url + path)

    def s3(self, method, path, *flags):
        return self.signed_call("s3", path, "--header", "x-amz-content-sha256: UNSIGNED-PAYLOAD", "-X", method, *flags)

    def assume_role(self):
        """New temporary keys, in XML."""
        return self.signed_call("sts", "/", "--data", "Action=AssumeRole&Version=2011-06-15")


class Stores:
    """A new database and a new bucket, and the variables that lead quantd to them."""

    def __init__(self, postgres=None):
        self.postgres, self.minio, self.name = postgres or shared(Postgres), shared(Minio), unique("test")
        self.postgres.sql("postgres", f"CREATE DATABASE {self.name}")
        self.minio.s3("PUT", f"/{self.name}")
        self.env = {
            "QUANTD_DATABASE": self.postgres.address(self.name),
            "QUANTD_BLOBS": f"s3://{self.name}/some/jobs",
            "QUANTD_S3_ENDPOINT": self.minio.url,
            **Minio.keys,
        }

    def sql(self, text):
        return self.postgres.sql(self.name, text)

    def file_count(self):
        return self.minio.s3("GET", f"/{self.name}?list-type=2").count("<Key>")


class Mlflow(Server):
    flags = ()
    headers = {}

    def __init__(self):
        super().__init__()
        self.env = {
            "PATH": f"{program('mlflow').parent}:{os.environ['PATH']}",
            "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
            "MLFLOW_WEBHOOK_ALLOWED_SCHEMES": "http",
            "MLFLOW_WEBHOOK_ALLOW_PRIVATE_IPS": "true",
            "MLFLOW_WEBHOOK_CACHE_TTL": "0",
            "MLFLOW_WEBHOOK_SECRET_ENCRYPTION_KEY": base64.urlsafe_b64encode(os.urandom(32)).decode(),
        }

    def command(self):
        flags = ["--host=127.0.0.1", f"--port={self.port}", "--workers=1"]
        flags += ["--backend-store-uri=sqlite:///mlflow.db", f"--artifacts-destination={self.folder}/artifacts"]
        return [program("mlflow"), "server", *flags, *self.flags]

    def is_ready(self):
        return self.answers("/health")

    def call(self, method, route, body=None, **query):
        """The answer's bytes. A body that is not bytes is sent as JSON."""
        headers = dict(self.headers)
        if isinstance(body, dict):
            body, headers["Content-Type"] = json.dumps(body), "application/json"
        target = f"/api/2.0/{urllib.parse.quote(route)}?{urllib.parse.urlencode(query)}"
        reply = self.request(method, target, body, headers)
        if reply.status != 200:
            raise RuntimeError(f"MLflow answered {reply.status} to {route}: {reply.body[:1000]}")
        return reply.body

    def get(self, route, **query):
        return json.loads(self.call("GET", f"mlflow/{route}", **query))

    def post(self, route, **body):
        return json.loads(self.call("POST", f"mlflow/{route}", body))


class MlflowWithWorkspaces(Mlflow):
    flags = ("--enable-workspaces",)

    def in_new_workspace(self):
        """The same server, as a client in a workspace of its own sees it."""
        view = copy.copy(self)
        view.workspace = unique("team")
        view.headers = {"X-MLFLOW-WORKSPACE": view.workspace}
        body = json.dumps({"name": view.workspace})
        reply = self.request("POST", "/api/3.0/mlflow/workspaces", body, {"Content-Type": "application/json"})
        if reply.status != 201:
            raise RuntimeError(f"MLflow answered {reply.status} and made no workspace: {reply.body[:1000]}")
        return view


class MlflowWithPasswords(Mlflow):
    flags = ("--app-name=basic-auth",)
    headers = {"Authorization": "Basic " + base64.b64encode(b"admin:admin-password").decode()}

    def __init__(self):
        super().__init__()
        (self.folder / "auth.ini").write_text(
            "[mlflow]\ndefault_permission = READ\ndatabase_uri = sqlite:///auth.db\n"
            "admin_username = admin\nadmin_password = admin-password\n"
        )
        self.env["MLFLOW_AUTH_CONFIG_PATH"] = str(self.folder / "auth.ini")
        self.env["MLFLOW_FLASK_SERVER_SECRET_KEY"] = unique("key")
