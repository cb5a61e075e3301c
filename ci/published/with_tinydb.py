"""`fill` stores two documents, `use` removes the second, and `check` wants the first."""

import sys

from tinydb import TinyDB

db = TinyDB("db.json")
match sys.argv[1]:
    case "fill":
        db.insert_multiple([{"name": "first"}, {"name": "second"}])
    case "use":
        db.remove(doc_ids=[2])
    case _:
        assert db.get(doc_id=1) == {"name": "first"}
