"""Builds a solution and runs its exercise's tests, in each of Polyglot's six languages.

The tests share a process with the solution, so its exit status proves nothing. They are joined by a
*canary*, a test with a random name that must fail. A solution passes if the framework prints one
summary, in which only the canary failed. That rules out ending early, printing a made-up summary
and switching the assertions off.
"""

import hashlib
import json
import os
import re
import secrets
import shutil
import sys
import tempfile
import tomllib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from confined import Shell, both_ends
from problem import WrongAnswer

_JEST_PLUGIN = "@babel/plugin-transform-modules-commonjs"
_DEBIAN_JARS = (
    *("junit-jupiter-*.jar", "junit-platform-[celr]*.jar", "opentest4j*.jar", "picocli.jar"),
    *("apiguardian-api.jar", "univocity-parsers.jar", "assertj-core.jar", "byte-buddy.jar"),
)


@dataclass(frozen=True)
class Suite:
    shell: Shell
    """Its folder is a scratch copy of the exercise, with the solution in place."""
    tests: list[str]
    canary: str
    domain: Path

    def edit(self, name: str, change: Callable[[str], str] = str, append: str = "") -> None:
        path = self.shell.folder / name
        text = path.read_text("utf-8") if path.exists() else ""
        path.write_text(f"{change(text)}\n{append}\n", "utf-8")

    def find(self, pattern: str) -> list[str]:
        folder = self.shell.folder
        return sorted(str(path.relative_to(folder)) for path in folder.glob(pattern))


@dataclass(frozen=True)
class Language:
    run: Callable[[Suite], Iterator[str]]
    """It yields the output of each run of tests."""
    summary: str
    """This pattern matches any summary."""
    clean: str
    """This pattern matches a summary in which one test failed, and all the others passed."""
    failed: str
    """This pattern matches what comes before the name of a test that failed."""
    missing: Callable[[Path], bool]
    """It is given the domain's folder, and says whether the machine lacks the toolchain."""
    cure: str

    def test(self, shell: Shell, tests: list[str], domain: Path) -> None:
        """Raise WrongAnswer unless the solution in the shell's folder passes every test."""
        canary = f"Canary{secrets.token_hex(8)}"
        for output in self.run(Suite(shell, tests, canary, domain)):
            summaries = re.findall(self.summary, output, re.M)
            if not (
                len(summaries) == 1
                and re.fullmatch(self.clean, summaries[0])
                and re.search(self.failed + canary, output)
            ):
                shown = both_ends(output.replace(canary, "Canary"))
                raise WrongAnswer(f"the tests did not pass. Only Canary is meant to fail:\n{shown}")


def _python(suite: Suite) -> Iterator[str]:
    case = f"class Last(unittest.TestCase):\n    def test{suite.canary}(self):\n"
    suite.edit("last.py", append=f"import unittest\n{case}        self.assertEqual(1, 2)")
    yield suite.shell.run([sys.executable, "-B", "-m", "unittest", *suite.tests, "last.py"])[1]


def _javascript(suite: Suite) -> Iterator[str]:
    canary = f"test('{suite.canary}', () => expect(1).toBe(2));"
    suite.edit(suite.tests[0], append=canary)
    for name in suite.tests:
        suite.edit(name, lambda text: re.sub(r"\bx(test|it|describe)\b(?=[(.])", r"\1", text))
    babel = {"configFile": False, "babelrc": False, "plugins": [str(_jest_plugin())]}
    config = {"transform": {r"\.js$": ["babel-jest", babel]}}
    flags = ["--runInBand", "--no-watchman", "--no-colors", "--config", json.dumps(config)]
    yield suite.shell.run(["jest", *flags, "--runTestsByPath", *suite.tests])[1]


def _jest_plugin() -> Path | None:
    """Return Babel's plugin for `import` and `export`, if it is installed beside Jest."""
    jest = shutil.which("jest")
    places = (folder / _JEST_PLUGIN for folder in Path(jest).resolve().parents) if jest else ()
    return next(filter(Path.is_dir, places), None)


def _go(suite: Suite) -> Iterator[str]:
    package = re.search(
        r"(?m)^package \w+", (suite.shell.folder / suite.tests[0]).read_text("utf-8")
    )
    canary = f'import "testing"\nfunc Test{suite.canary}(t *testing.T) {{ t.Fail() }}'
    suite.edit("zzz_test.go", append=f"{package[0] if package else ''}\n{canary}")
    env = {"GOCACHE": str(_cache()), "GOPROXY": "off", "GOTOOLCHAIN": "local", "CGO_ENABLED": "0"}
    suite.shell.build(["go", "test", "-c", "-vet=off", "-o", "tests"], env, [_cache()])
    status, output = suite.shell.run(["./tests", "-test.v"])
    passed, failed, skipped = (output.count(f"--- {how}: ") for how in ("PASS", "FAIL", "SKIP"))
    ended = status == 1 and output.endswith("\nFAIL\n")  # Go prints no counts of its own
    yield output + f"go: {passed} passed, {failed} failed, {skipped} skipped\n" * ended


def _rust(suite: Suite) -> Iterator[str]:
    """Use rustc alone, as Cargo would want the network for a dependency that goes unused."""
    package = tomllib.loads((suite.shell.folder / "Cargo.toml").read_text("utf-8"))["package"]
    crate = package["name"].replace("-", "_")
    rustc = ["rustc", "--edition", package.get("edition", "2015"), "--cap-lints", "allow"]
    suite.shell.build([*rustc, "--crate-type", "lib", "--crate-name", crate, "src/lib.rs"])
    for number, name in enumerate(suite.tests):
        suite.edit(name, append=f"#[test]\nfn {suite.canary}() {{ assert_eq!(1, 2); }}")
        library = f"{crate}=lib{crate}.rlib"
        suite.shell.build([*rustc, "--test", name, "--extern", library, "-o", f"tests{number}"])
    for number in range(len(suite.tests)):
        yield suite.shell.run([f"./tests{number}", "--include-ignored"])[1]


def _cpp(suite: Suite) -> Iterator[str]:
    for name in suite.tests:  # the solution's header could undefine the exercise's own macro
        suite.edit(name, lambda text: text.replace("EXERCISM_RUN_ALL_TESTS", "__cplusplus"))
    suite.edit(suite.tests[-1], append=f'TEST_CASE("{suite.canary}") {{ REQUIRE(1 == 2); }}')
    compiler = ["c++", "-std=c++17", "-pthread", "-w"]
    framework = b"".join((suite.shell.folder / n).read_bytes() for n in suite.find("test/*"))
    main = _cache() / f"{hashlib.sha256(framework).hexdigest()}.o"
    if not main.exists():  # it takes longer than the rest, and has none of the solution
        suite.shell.build([*compiler, "-c", "test/tests-main.cpp", "-o", "main.o"])
        shutil.move(suite.shell.folder / "main.o", main)
    suite.shell.build([*compiler, *suite.find("*.cpp"), main, "-o", "tests"])
    yield suite.shell.run(["./tests"])[1]


def _java(suite: Suite) -> Iterator[str]:
    check = "org.assertj.core.api.Assertions.assertThat(1).isEqualTo(2);"
    method = f"@org.junit.jupiter.api.Test void {suite.canary}() {{ {check} }}"
    suite.edit("src/LastTest.java", append=f"class LastTest {{ {method} }}")
    jars = _jars(suite.domain)
    for number, jar in enumerate(jars):  # the solution cannot read the domain's folder
        shutil.copyfile(jar, suite.shell.folder / f"{number}.jar")
    path = os.pathsep.join([*(f"{number}.jar" for number in range(len(jars))), "classes"])
    jvm = ["-XX:-UsePerfData", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xmx1g"]
    javac = ["javac", *(f"-J{flag}" for flag in jvm), "-proc:none", "-encoding", "UTF-8"]
    suite.shell.build([*javac, "-cp", path, "-d", "classes", *suite.find("src/**/*.java")])
    junit = [
        *("org.junit.platform.console.ConsoleLauncher", "--scan-classpath=classes"),
        *("--details=summary", "--disable-ansi-colors", "--include-engine=junit-jupiter"),
        "--config=junit.jupiter.conditions.deactivate=org.junit.*DisabledCondition",
    ]
    yield suite.shell.run(["java", *jvm, "-Dfile.encoding=UTF-8", "-cp", path, *junit])[1]


def _jars(domain: Path) -> list[Path]:
    """Return the jars of JUnit 5 and AssertJ: those in the domain's jars/, or else Debian's."""
    debian = {jar.resolve() for name in _DEBIAN_JARS for jar in Path("/usr/share/java").glob(name)}
    return sorted(domain.glob("jars/*.jar")) or sorted(debian)


def _lacks_java(domain: Path) -> bool:
    names = " ".join(jar.name for jar in _jars(domain))
    wanted = ("junit-platform-console", "assertj-core")
    return not shutil.which("javac") or not all(name in names for name in wanted)


def _lacks(program: str) -> Callable[[Path], bool]:
    return lambda _: not shutil.which(program)


@cache
def _cache_folder() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory()


def _cache() -> Path:
    """Return the folder that compilers share within an evaluation. No solution runs with it."""
    return Path(_cache_folder().name)


_SOME = r"[1-9]\d*"
LANGUAGES = {
    "cpp": Language(
        _cpp,
        summary=r"^(?:test cases:|All tests passed).*",
        clean=rf"test cases: +\d+ \| +{_SOME} passed \| +1 failed",
        failed=r"-----\n",
        missing=_lacks("c++"),
        cure="Put a compiler on PATH as `c++`",
    ),
    "go": Language(
        _go,
        summary=r"^go: \d+ passed.*",
        clean=rf"go: {_SOME} passed, 1 failed, 0 skipped",
        failed="--- FAIL: Test",
        missing=_lacks("go"),
        cure="Put `go` on PATH",
    ),
    "java": Language(
        _java,
        summary=r"^\[ *\d+ containers failed *\](?:\n\[.*\])*",
        clean=rf"(?s)\[ *0 containers.* 0 tests skipped.* 0 tests aborted.* {_SOME} tests succ.*"
        r"\[ *1 tests failed *\]",
        failed="JUnit Jupiter:LastTest:",
        missing=_lacks_java,
        cure="Put `javac` on PATH. Then run `apt install junit5 libassertj-core-java`, or put "
        "junit-platform-console-standalone, assertj-core and byte-buddy in this domain's jars/",
    ),
    "javascript": Language(
        _javascript,
        summary=r"^Tests: .*",
        clean=rf"Tests: +1 failed, (\d+ skipped, )?{_SOME} passed, \d+ total",
        failed="● ",
        missing=lambda _: not _jest_plugin(),
        cure=f"Run `npm install --global jest@29 {_JEST_PLUGIN}@7`",
    ),
    "python": Language(
        _python,
        summary=r"^Ran \d+ tests? in .*\n\n.*",
        clean=r"Ran \d+ tests in .*\n\nFAILED \(failures=1\)",
        failed="FAIL: test",
        missing=lambda _: False,
        cure="",
    ),
    "rust": Language(
        _rust,
        summary=r"^test result: .*",
        clean=rf"test result: FAILED. {_SOME} passed; 1 failed; 0 ignored; 0 measured; 0 filt.*",
        failed=r"failures:\n +",
        missing=_lacks("rustc"),
        cure="Put `rustc` on PATH",
    ),
}
