"""Replaces `db` with "new", as carefully as its argument says, and then prints "saved"."""

import os
import sys

care = sys.argv[1]
with open("db" if care == "in-place" else "db.tmp", "w") as file:
    file.write("new")
    file.flush()
    if care != "no-sync":
        os.fsync(file.fileno())
if care != "in-place":
    os.replace("db.tmp", "db")
if care != "no-folder-sync":
    os.fsync(os.open(".", os.O_RDONLY))
print("saved")
