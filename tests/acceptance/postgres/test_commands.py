"""The real commands and daemons on a PostgreSQL server that asks for a password."""

import itertools
import json
import shutil
import socket
import subprocess
from contextlib import closing

import pytest

from sessiond.client import Client, steps
from sessiond.client.feeds import StoreFeed
from sessiond.protocol.errors import Unavailable
from support.damage import files_with
from support.postgres import Server, free_port
from support.scratch import Scratch, eventually
from support.talk import user

_numbers = itertools.count()


@pytest.fixture(scope="module")
def server():
    with Server("127.0.0.1") as made:
        yield made


@pytest.fixture
def database(server):
    name = f"commands_{next(_numbers)}"
    server.run(f"CREATE DATABASE {name}")
    return name


@pytest.fixture
def url(server, database):
    return server.url(database)


def configure(scratch, text):
    scratch.store.mkdir(0o700, exist_ok=True)
    (scratch.store / "config.toml").touch(0o600)
    (scratch.store / "config.toml").write_text(text)


def start_on(scratch, url):
    configure(scratch, f'store = "postgres"\npostgres_url = "{url}"\n')
    scratch.start()
    return scratch


@pytest.fixture
def first(scratch, url):
    return start_on(scratch, url)


@pytest.fixture
def second(home, url):
    (home / "second").mkdir()
    with closing(Scratch(home / "second")) as made:
        yield start_on(made, url)


def test_status_and_doctor_name_the_database_and_status_its_hosts(first, second, server, database):
    location = f"the database {database} on 127.0.0.1:{server.port}"
    status = second.out("status")
    assert f"{location} (PostgreSQL)" in status
    assert f"this one, {socket.gethostname()}\n" in status
    assert f"in {location}: no problems" in second.out("doctor")


def test_a_store_goes_there_and_back_and_loses_nothing(scratch, url, server, database):
    scratch.env["SESSIOND_AUTOSTART"] = "true"
    configure(scratch, f'postgres_url = "{url}"\n')
    for key in ("grows", "archived", "trashed", "purged"):
        scratch.out("append", key, f"Word{key} 密钥")
    scratch.out("archive", "archived")
    scratch.out("delete", "trashed")
    scratch.call("memory.remember", scope="shop", content="Tabs only")
    assert "sessions migrate --to postgres" in scratch.json("status", "--json")["problems"][0]

    def all_of_it():
        return scratch.out("export", "--all"), scratch.call("trash.list"), scratch.call("memory.list")

    before = all_of_it()
    assert "The store is now the database commands_" in scratch.out("migrate", "--to", "postgres")
    status = scratch.json("status", "--json")
    assert (status["store"], status["problems"], all_of_it()) == ("postgres", [], before)
    assert "no problems" in scratch.out("doctor")

    scratch.out("append", "grows", "More")
    scratch.out("delete", "purged", "--purge", "--yes")
    assert files_with(scratch.store, "Wordpurged") == []
    before = all_of_it()
    scratch.out("migrate", "--to", "files")
    assert (scratch.json("status", "--json")["store"], all_of_it()) == ("files", before)

    scratch.out("delete", "grows", "--purge", "--yes")
    before = all_of_it()
    assert server.run("SELECT 1 FROM sessiond.sessions WHERE key = 'grows'", database=database) == []
    scratch.out("migrate", "--to", "postgres")
    assert all_of_it() == before


def test_a_second_machines_store_joins_once_the_other_daemons_are_stopped(scratch, second, url):
    second.out("append", "theirs", "Hello")
    scratch.env["SESSIOND_AUTOSTART"] = "true"
    configure(scratch, f'postgres_url = "{url}"\n')
    scratch.out("append", "mine", "Hello")
    refused = scratch.run("migrate", "--to", "postgres")
    assert refused.returncode == 1 and "stop sessiond there" in refused.stderr

    second.out("stop")
    scratch.out("migrate", "--to", "postgres")
    assert sorted(entry["key"] for entry in scratch.json("list", "--json")) == ["mine", "theirs"]


def test_a_backup_opens_as_a_store_of_files(first, second, home):
    second.out("append", "k", "From the other host")
    first.out("backup", home / "backup")
    exported = first.out("export", "--all")
    first.out("stop")
    first.env |= {"SESSIOND_HOME": str(home / "backup")}
    first.start()
    assert (first.json("status", "--json")["store"], first.out("export", "--all")) == ("files", exported)


def test_doctor_finds_and_repairs_a_damaged_log(first, second, server, database):
    first.call("session.append", session="k", messages=[user("One"), user("Two")])
    for host in (first, second):
        host.out("stop")
    damage = "UPDATE sessiond.pieces SET data = overlay(data PLACING '\"' FROM position('Two' IN data))"
    server.run(f"{damage} WHERE position('Two' IN data) > 0", database=database)

    assert "is damaged" in first.run("doctor").stdout
    first.out("doctor", "--repair")
    assert "no problems" in first.out("doctor")
    second.start()
    assert [message["content"] for message in second.call("session.read", session="k")["messages"]] == ["One"]
    assert files_with(first.store / "sessions/damaged", "wo")


def test_the_password_is_shown_nowhere(first, server, url, home):
    environment = home / "environment"
    configure(first, f'store = "postgres"\non_archive = ["sh", "-c", "env > {environment}"]')
    first.out("stop")
    first.env["SESSIOND_POSTGRES_URL"] = url
    first.start()
    first.out("append", "k", "Hi")
    first.out("archive", "k")
    eventually(environment.read_text)
    commands = ["status", "status --json", "config", "config --json", "doctor", "provenance k", "export --all"]
    runs = [first.run(*command.split()) for command in commands]
    first.out("stop")
    for wrong in (url.replace("//sessiond:", "//nobody:"), url.replace(str(server.port), str(free_port()))):
        first.env["SESSIOND_POSTGRES_URL"] = wrong
        runs += [first.run(program="sessiond"), first.run("doctor"), first.run("migrate", "--to", "files")]
        assert all(run.returncode == 1 and "cannot be reached" in run.stdout + run.stderr for run in runs[-3:])

    assert not any(server.PASSWORD in run.stdout + run.stderr for run in runs)
    assert files_with(home, server.PASSWORD) == []


def test_a_daemon_outlasts_its_server_and_says_why_it_refuses(first, server):
    first.out("append", "k", "Before")
    server.stop()
    try:
        with pytest.raises(Unavailable, match="the database commands_"):
            first.call("session.append", session="k", messages=[user()])
        eventually(lambda: "requests are refused until it is back" in first.said())
        assert first.run("status", "--check").returncode != 0
    finally:
        server.start()
    eventually(lambda: first.call("session.append", session="k", messages=[user("After")], once="after"))
    assert len(first.call("search", query="after")["hits"]) == 1
    eventually(lambda: first.call("daemon.status")["problems"] == [])
    assert "Traceback" not in first.said()


def test_a_subscriber_gets_the_lines_of_both_hosts_in_order(first, second):
    first.out("append", "k", "0")
    with Client(first.store) as client, client.session("k").subscribe() as of_one, client.subscribe() as of_all:
        for number in range(1, 21):
            (first, second)[number % 2].call("session.append", session="k", messages=[user(str(number))])
        expected = [str(number) for number in range(1, 21)]
        assert [line["content"] for line in itertools.islice(of_one, 20)] == expected
        assert [event["line"]["content"] for event in itertools.islice(of_all, 20)] == expected


def test_a_subscription_to_all_sessions_goes_on_at_another_host(first, second):
    first.out("append", "old", "Seen")
    feed = StoreFeed()
    with closing(first.connect()) as connection:
        steps.run(feed.attach(), connection.call)
    for key in ("old", "new"):
        first.out("append", key, f"Missed in {key}")
    first.out("archive", "old")
    first.kill()

    with closing(second.connect()) as connection:
        steps.run(feed.attach(), connection.call)
        while feed.is_behind:
            steps.run(feed.catch_up(), connection.call)
    said = [event["line"]["content"] for event in feed.ready if "role" in event["line"]]
    assert sorted(said) == ["Missed in new", "Missed in old"]


@pytest.fixture
def pooled_url(server, database):
    """PgBouncer, which gives each transaction another connection."""
    program = shutil.which("pgbouncer") or shutil.which("pgbouncer", path="/usr/sbin")
    if program is None:
        pytest.skip("pgbouncer is not installed")
    port = free_port()
    (server.folder / "users").write_text('"sessiond" ""\n')
    (server.folder / "pgbouncer.ini").write_text(
        f"[databases]\n* = host={server.folder} port={server.port}\n"
        f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
        "auth_type = trust\nauth_file = users\npool_mode = transaction\nserver_round_robin = 1\nmin_pool_size = 3\n"
    )
    pooler = server.spawn(program, "pgbouncer.ini", stderr=subprocess.PIPE)
    next(line for line in pooler.stderr if b"process up" in line)
    yield f"postgresql://sessiond@127.0.0.1:{port}/{database}"
    pooler.kill()
    pooler.communicate()


def test_it_works_behind_a_pooler(pooled_url, scratch, second):
    start_on(scratch, pooled_url).out("append", "k", "First")
    with Client(scratch.store) as client, client.session("k").subscribe() as subscription:
        for number in range(20):
            (scratch, second)[number % 2].call("session.append", session="k", messages=[user(f"Word{number}")])
            assert next(subscription)["content"] == f"Word{number}"
    scratch.out("compact", "k", "--keep-messages", "2")
    scratch.out("delete", "k", "--purge", "--yes")
    assert json.loads(second.out("list", "--json")) == []
