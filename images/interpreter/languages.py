"""For each language: how its kernel starts, and the code that adjusts it between cells."""

import json
import re
import shlex
import shutil
import sys
from abc import ABC, abstractmethod
from collections.abc import Mapping
from pathlib import Path

from .errors import ServiceError

# Changes to environment variables, by name. None removes a variable.
Changes = Mapping[str, str | None]


class Language(ABC):
    name: str
    # The command that starts the kernel. The connection file's path is appended to it.
    command: tuple[str, ...]
    interrupt_by_message = False
    # Code for the default context to run before the service is ready.
    preload = ""
    # Code that gives the random generators new seeds.
    reseed: str
    # Code that undoes `override`.
    restore: str

    @abstractmethod
    def assign(self, changes: Changes) -> str:
        """Returns code that changes environment variables permanently."""

    @abstractmethod
    def override(self, variables: Mapping[str, str]) -> str:
        """Returns code that sets environment variables, and saves the old values for `restore`."""

    def installed(self) -> bool:
        return True


def python_module(name: str) -> tuple[str, ...]:
    # -P keeps the working directory off sys.path, where a user's random.py would break the kernel.
    return (sys.executable, "-P", "-m", f"{__package__}.kernels.{name}", "-f")


class Python(Language):
    name = "python"
    command = python_module("python")
    # Refer to the module by an expression, so that no name is added to the user's namespace.
    helper = f"__import__('sys').modules['{__package__}.kernels.housekeeping']"
    preload = f"{helper}.preload()"
    reseed = f"{helper}.reseed()"
    restore = f"{helper}.restore()"

    def assign(self, changes: Changes) -> str:
        return f"{self.helper}.assign({dict(changes)!a})"

    def override(self, variables: Mapping[str, str]) -> str:
        return f"{self.helper}.override({dict(variables)!a})"


class Node(Language):
    interrupt_by_message = True
    helper = "globalThis[Symbol.for('space.housekeeping')]"
    reseed = f"{helper}.reseed();"
    restore = f"{helper}.restore();"

    def __init__(self, name: str) -> None:
        self.name = name
        main = Path(__file__).parent / "kernels/node/main.js"
        # With async-hook checks on, Node would abort when an interrupt terminates a timer's
        # callback.
        self.command = ("/usr/bin/node", "--no-force-async-hooks-checks", str(main), name)

    def assign(self, changes: Changes) -> str:
        return f"{self.helper}.assign({json.dumps(list(changes.items()))});"

    def override(self, variables: Mapping[str, str]) -> str:
        return f"{self.helper}.override({json.dumps(list(variables.items()))});"


class Bash(Language):
    name = "bash"
    command = python_module("bash")
    reseed = "RANDOM=$SRANDOM"
    restore = 'eval "${__space_undo-}"; unset __space_undo'

    @staticmethod
    def nameable(changes: Changes) -> Changes:
        """Keeps only the variables whose names are valid in a shell."""
        return {k: v for k, v in changes.items() if re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", k)}

    def assign(self, changes: Changes) -> str:
        return "\n".join(
            f"unset -v {name}" if value is None else f"export {name}={shlex.quote(value)}"
            for name, value in self.nameable(changes).items()
        )

    def override(self, variables: Mapping[str, str]) -> str:
        # ${name@A} is the command that declares the variable as it is now.
        undo = "".join(f"unset -v {n}; ${{{n}+${{{n}@A}}}}\n" for n in self.nameable(variables))
        return f'__space_undo="{undo}"\n{self.assign(variables)}'


class R(Language):
    name = "r"
    command = ("/usr/bin/R", "--no-echo", "-e", "IRkernel::main()", "--args")
    # Seed from /dev/urandom. R's default seed comes from the time and the process id, which copies
    # of a snapshot can share.
    reseed = (
        'local({ f <- file("/dev/urandom", "rb", raw = TRUE);'
        ' set.seed(readBin(f, "integer")); close(f) })'
    )
    restore = (
        'local({ old <- getOption("space.undo"); options(space.undo = NULL);'
        " Sys.unsetenv(as.character(names(old))); old <- old[!is.na(old)];"
        " if (length(old)) do.call(Sys.setenv, as.list(old)) })"
    )

    @staticmethod
    def quote(text: str) -> str:
        return json.dumps(text, ensure_ascii=False)

    def assign(self, changes: Changes) -> str:
        return "\n".join(
            f"Sys.unsetenv({self.quote(name)})"
            if value is None
            else f"Sys.setenv({self.quote(name)} = {self.quote(value)})"
            for name, value in changes.items()
        )

    def override(self, variables: Mapping[str, str]) -> str:
        names = ", ".join(map(self.quote, variables))
        save = f"options(space.undo = Sys.getenv(c({names}), unset = NA, names = TRUE))"
        return f"{save}\n{self.assign(variables)}"

    def installed(self) -> bool:
        return Path("/usr/lib/R/site-library/IRkernel").exists()


class Java(Language):
    """A JVM cannot change its environment, so variables become system properties."""

    name = "java"
    jar = "/usr/local/share/jupyter/kernels/java/jjava.jar"
    command = (
        "java",
        "--add-opens=jdk.jshell/jdk.jshell=ALL-UNNAMED",
        "--add-opens=java.base/java.lang=ALL-UNNAMED",
        "-XX:+UseSerialGC",
        "-jar",
        jar,
    )
    interrupt_by_message = True
    reseed = """{
        var field = Class.forName("java.lang.Math$RandomNumberGeneratorHolder")
            .getDeclaredField("randomNumberGenerator");
        field.setAccessible(true);
        var seed = java.nio.ByteBuffer.wrap(java.security.SecureRandom.getSeed(8)).getLong();
        ((java.util.Random) field.get(null)).setSeed(seed);
    }"""
    restore = """__spaceUndo.forEach((name, value) -> {
        if (value == null) System.clearProperty(name); else System.setProperty(name, value);
    });"""

    def assign(self, changes: Changes) -> str:
        # Wrap the statements in one block, because each top-level statement is compiled separately.
        statements = (
            f"System.clearProperty({json.dumps(name)});"
            if value is None
            else f"System.setProperty({json.dumps(name)}, {json.dumps(value)});"
            for name, value in changes.items()
        )
        return f"{{ {' '.join(statements)} }}"

    def override(self, variables: Mapping[str, str]) -> str:
        names = ", ".join(map(json.dumps, variables))
        return (
            "var __spaceUndo = new java.util.HashMap<String, String>();\n"
            f"for (var name : new String[] {{{names}}})"
            " __spaceUndo.put(name, System.getProperty(name));\n"
        ) + self.assign(variables)

    def installed(self) -> bool:
        return Path(self.jar).exists() and shutil.which("java") is not None


LANGUAGES = {
    language.name: language
    for language in (Python(), Node("javascript"), Node("typescript"), Bash(), R(), Java())
}
ALIASES = {"js": "javascript", "ts": "typescript"}


def find_language(name: str) -> Language:
    """Looks up a language by name or alias. An unknown one gives HTTP 500, as it does in E2B."""
    name = name.strip().lower()
    language = LANGUAGES.get(ALIASES.get(name, name))
    if language is None:
        known = ", ".join(each.name for each in LANGUAGES.values() if each.installed())
        raise ServiceError(500, f"Unknown language {name[:40]!r}: this sandbox runs {known}.")
    if not language.installed():
        raise ServiceError(
            500, f"This image has no {name}: build it with SPACE_CODE_LANGUAGES={name}."
        )
    return language
