"""Starting Spark's own programs, with the `start` fixture, and waiting for them."""

import json
import socket
import time

QUICK_JVM = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"


def submit(start, master, *job, conf=(), **env):
    conf = ("spark.ui.enabled=false", "spark.driver.host=127.0.0.1", "spark.eventLog.enabled=true", *conf)
    conf += ("spark.eventLog.dir=.", "spark.eventLog.compress=false", "spark.eventLog.rolling.enabled=false")
    conf += (f"spark.executor.extraJavaOptions={QUICK_JVM}", "spark.scheduler.minRegisteredResourcesRatio=1")
    options = [word for setting in (*conf, "spark.cores.max=2") for word in ("--conf", setting)]
    return start(
        "spark-submit",
        "--master",
        master,
        "--driver-java-options",
        QUICK_JVM,
        *options,
        *job,
        **env,
    )


def events(folder, kind):
    lines = (line for log in folder.glob("app-*") for line in log.read_text().splitlines(keepends=True))
    return [
        json.loads(line) for line in lines if f'"SparkListener{kind}"' in line[:40] and line.endswith("\n")
    ]


def finish(process, status=0):
    assert process.wait(400) == status, process.log.read_text()[-4000:]
    return process.log.read_text()


def wait_for(condition, seconds=300):
    deadline = time.monotonic() + seconds
    while not (met := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return met


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def standalone_cluster(start, folder, **env):
    """Two workers on two loopback addresses, since Spark tries a slow task again only on another host."""
    port, deploy = free_port(), "org.apache.spark.deploy"
    master = f"spark://127.0.0.1:{port}"
    env["SPARK_DAEMON_JAVA_OPTS"] = f"{QUICK_JVM} -Dspark.master.rest.enabled=false"
    leader = start(
        "spark-class", f"{deploy}.master.Master", "-h", "127.0.0.1", "-p", port, "--webui-port", 0, **env
    )
    wait_for(lambda: "ALIVE" in leader.log.read_text())
    worker = ("spark-class", f"{deploy}.worker.Worker", master, "-c", 1, "-m", "1g", "--webui-port", 0)
    workers = [
        start(*worker, "-h", host, "-d", folder / host, SPARK_LOCAL_IP=host, SPARK_LOCAL_HOSTNAME=host, **env)
        for host in ("127.0.0.1", "127.0.0.2")
    ]
    wait_for(lambda: leader.log.read_text().count("Registering worker") == 2)
    return master, workers
