import pytest
from driving import Dialogue, Python, apt_install

ROWS = 2000
SQLITE = f"""
import sqlite3
db = sqlite3.connect("sqlite.db", isolation_level=None)
db.executescript('''
    pragma temp_store = file;
    pragma temp.cache_size = 10;
    create temp table numbers as
        with recursive up(n) as (select 1 union all select n + 1 from up where n < {ROWS})
        select n, printf('%0500d', n) as padded from up;
''')
"""


@pytest.fixture(scope="module")
def running_postgres(original):
    """A PostgreSQL session over TCP, in the middle of a transaction."""
    apt_install(original, "postgresql")
    original.output("sudo service postgresql start")
    role = "create role agent superuser login password 'secret'"
    original.output(["sudo", "-u", "postgres", "psql", "-c", role])
    psql = Dialogue(original, "psql", "psql -qAt postgresql://agent:secret@127.0.0.1/postgres")
    fill = f"create table numbers as select generate_series(1, {ROWS}) as n"
    assert psql.ask(original, f"begin; {fill}; select count(*) from numbers;") == str(ROWS)
    return psql


def test_postgres_from_apt_commits_an_open_transaction(box, running_postgres):
    def ask_in_a_new_session(query):
        return box.output(["sudo", "-u", "postgres", "psql", "-Atc", query]).strip()

    assert ask_in_a_new_session("select to_regclass('numbers') is null") == "t"
    finish = "insert into numbers values (0); commit; checkpoint; select 'done';"
    assert running_postgres.ask(box, finish) == "done"
    assert ask_in_a_new_session("select count(*) from numbers") == str(ROWS + 1)


@pytest.fixture(scope="module")
def running_sqlite(original):
    python = Python(original, "sqlite", SQLITE)
    pid = python.ask(original, "__import__('os').getpid()")
    # SQLite unlinks its temporary file right after opening it, so find the file through /proc.
    spilled = original.output(f"find /proc/{pid}/fd -lname '*etilqs*(deleted)' | xargs stat -Lc %s")
    assert int(spilled) > ROWS * 400
    return python


def test_sqlite_keeps_a_temporary_table_that_has_spilled(box, running_sqlite):
    def ask(query):
        return running_sqlite.ask(box, f"db.execute({query!r}).fetchall()")

    assert ask("select count(*) from numbers where n = cast(padded as int)") == f"[({ROWS},)]"
    assert ask("insert into numbers select * from numbers") == "[]"
    assert ask("select count(*) from numbers") == f"[({2 * ROWS},)]"
    assert ask("pragma temp.integrity_check") == "[('ok',)]"
