#!/usr/bin/env python3
"""Sets up once, tries several fixes at once in forks, and reports which pass the test.

pip install ./sdk/python && eval "$(space env)"
python3 examples/parallel_attempts.py
"""

import asyncio

from space import AsyncSandbox

TEST = "from years import is_leap\nassert is_leap(2000) and is_leap(2024) and not is_leap(1900)\n"
# In a real application, a model would propose these fixes.
ATTEMPTS = [
    "year % 4 == 0",
    "year % 4 == 0 and year % 100 != 0",
    "year % 4 == 0 and (year % 100 != 0 or year % 400 == 0)",
]


async def passes(fork: AsyncSandbox, attempt: str) -> bool:
    async with fork:
        await fork.files.write("years.py", f"def is_leap(year):\n    return {attempt}\n")
        return (await fork.run("python3 test_years.py", timeout=60)).ok


async def main() -> None:
    async with await AsyncSandbox.create() as box:
        await box.files.write("test_years.py", TEST)
        forks = await box.fork(len(ATTEMPTS))
        results = await asyncio.gather(*map(passes, forks, ATTEMPTS))
    for attempt, passed in zip(ATTEMPTS, results, strict=True):
        print("passed:" if passed else "failed:", attempt)


asyncio.run(main())
