"""Private MariaDB and MySQL servers, on loopback. They die with the thread that started them."""

import os
import shutil
import socket
import subprocess
import time
from pathlib import Path

import pymysql

SOURCE = Path(__file__).resolve().parents[2]
SERVERS = Path(os.environ.get("TANDEM_SERVERS", SOURCE / "build/servers"))
AS_ROOT = ["--user=root"] if os.geteuid() == 0 else []


class BinlogServer:
    """Has a database `shop`, a user `root` with no password, and a binary log of rows."""

    name: str
    program: str
    tuning: tuple[str, ...]

    def __init__(self, directory, *options):
        self.directory = Path(directory)
        self.options = options
        self.process = None
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            self.port = probe.getsockname()[1]
        self.url = f"mysql://root@127.0.0.1:{self.port}/shop"
        self.directory.mkdir(parents=True, exist_ok=True)
        done = subprocess.run(self.install_command(), capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        self.start()
        self.reset()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()
        shutil.rmtree(self.directory / "data")

    def install_command(self):
        raise NotImplementedError

    def storage_options(self):
        return [
            "--no-defaults",
            f"--datadir={self.directory}/data",
            f"--tmpdir={self.directory}",
            "--innodb-use-native-aio=0",
            # A commit survives the end of the process, though not of the machine.
            "--innodb-flush-log-at-trx-commit=2",
            *self.tuning,
            *AS_ROOT,
        ]

    def start(self, *options):
        """Returns once it answers. `options` last until it stops."""
        log = self.directory / "server.log"
        command = [
            *("setpriv", "--pdeathsig=KILL", self.program, *self.storage_options()),
            *("--bind-address=127.0.0.1", f"--port={self.port}", "--socket=socket"),
            *("--log-bin=binlog", "--sync-binlog=0", "--server-id=1"),
            *self.options,
            *options,
        ]
        with log.open("a") as output:
            self.process = subprocess.Popen(command, stdout=output, stderr=output)
        deadline = time.monotonic() + 120
        while True:
            try:
                with socket.create_connection(("127.0.0.1", self.port)):
                    return self.connect(database=None).close()
            except (OSError, pymysql.OperationalError):
                assert self.process.poll() is None and time.monotonic() < deadline, log.read_text()
                time.sleep(0.02)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def stop(self):
        self.process.terminate()
        self.process.wait()

    def restart(self, *options):
        self.stop()
        self.start(*options)

    def connect(self, **options):
        """A PyMySQL connection, which commits each statement unless told otherwise."""
        defaults = {"user": "root", "database": "shop", "autocommit": True}
        # Without TLS, PyMySQL needs a compiled package to send MySQL a password.
        defaults["ssl_disabled"] = "password" not in options
        return pymysql.connect(host="127.0.0.1", port=self.port, **defaults | options)

    def sql(self, *statements, **options):
        """Runs them on one new connection, and returns the rows of the last."""
        with self.connect(**options) as connection, connection.cursor() as cursor:
            for statement in statements:
                cursor.execute(statement)
            return list(cursor.fetchall())

    def reset(self):
        """Makes `shop` empty."""
        self.sql("DROP DATABASE IF EXISTS shop", "CREATE DATABASE shop", database=None)


class MariaDB(BinlogServer):
    name = "mariadb"
    program = shutil.which("mariadbd") or "/usr/sbin/mariadbd"
    tuning = (
        "--binlog-format=ROW",
        "--character-set-server=utf8mb4",
        "--innodb-buffer-pool-size=64M",
        "--innodb-log-file-size=16M",
        "--debug-no-sync",
        "--skip-name-resolve",
    )

    def install_command(self):
        return [
            "mariadb-install-db",
            *self.storage_options(),
            "--auth-root-authentication-method=normal",
            "--skip-test-db",
        ]


class MySQL(BinlogServer):
    name = "mysql"
    program = str(SERVERS / "mysql-server/bin/mysqld")
    tuning = (
        "--innodb-flush-method=nosync",
        "--innodb-redo-log-capacity=32M",
        "--innodb-doublewrite=OFF",
        "--mysqlx=OFF",
    )

    def install_command(self):
        return [self.program, *self.storage_options(), "--initialize-insecure"]
