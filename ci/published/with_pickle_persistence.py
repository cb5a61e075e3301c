"""`fill` stores one user's data, `use` another's, and `check` wants the first."""

import asyncio
import sys
from typing import Any

from telegram.ext import ExtBot, PicklePersistence


async def main(mode: str) -> None:
    store: PicklePersistence[dict[str, str], Any, Any] = PicklePersistence("db.pickle")
    store.set_bot(ExtBot("1:unused"))
    users = await store.get_user_data()
    if mode == "check":
        assert users[1] == {"name": "fill"}
    else:
        await store.update_user_data(len(users) + 1, {"name": mode})


asyncio.run(main(sys.argv[1]))
