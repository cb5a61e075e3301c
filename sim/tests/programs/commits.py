"""`commits.py MODE SYNC COUNT` commits pairs of rows, and prints each number once it has.

`commits.py check SLACK` demands whole pairs, and all but the last SLACK of those printed.
"""

import sqlite3
import sys

db = sqlite3.connect("db", isolation_level=None)
if sys.argv[1] == "check":
    promised = len(sys.stdin.readlines()) - int(sys.argv[2])
    assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    db.execute("CREATE TABLE IF NOT EXISTS rows (number)")
    numbers = [number for (number,) in db.execute("SELECT * FROM rows")]
    assert numbers == [n for n in range(len(numbers) // 2) for _ in range(2)], numbers
    assert len(numbers) >= 2 * promised, f"{promised} commits were promised"
else:
    db.execute(f"PRAGMA journal_mode = {sys.argv[1]}")
    db.execute(f"PRAGMA synchronous = {sys.argv[2]}")
    db.execute("CREATE TABLE rows (number)")
    for number in range(int(sys.argv[3])):
        db.execute("INSERT INTO rows VALUES (?1), (?1)", [number])
        print(number)
