"""However a RUN is laid out, the shell runs the same other commands afterwards, in the same place."""

import random
import re
import subprocess

import pytest

from tests.support.dockerfiles import GET, TOOL, URL, read

INSTALLS = [
    [GET, f"chmod +x {TOOL}"],
    ["V=1", f'curl -fsSL "{URL}$V" -o {TOOL}'],
    [f"curl -L {URL} -o {TOOL} > /dev/null", f"chown 0:0 {TOOL}"],
    [f"if true; then {GET}; fi"],
    ["case x in x) A=1;; *) A=2;; esac", f"{GET}$A"],
    [f"({GET} && chmod 755 {TOOL})"],
]
OTHERS = ["work a", "work 'b && c'", 'work "é; $W"', "work d | cat", "work e 2>&1", "cd /usr && work f", "W=2; work $W"]
GAPS = [" {} ", "{} ", " {} \\\n    ", " \\\n\t{} ", " {} \\ \n  # note\n  ", " \\\n\n  # note\n  {} "]
# Nothing is downloaded or changed: the install's commands only say that they ran.
STAND_INS = 'work() { echo "$PWD $*"; };' + "".join(
    f"{name}() {{ echo install; }};" for name in ("wget", "curl", "chmod", "chown")
)


def run(dockerfile):
    joined = re.sub(r"\\ *\n(\s*(#.*)?\n)*", "", dockerfile.replace("\r", ""))
    scripts = "".join(f"({script})\n" for script in re.findall(r"^RUN (.*)", joined, re.MULTILINE))
    return subprocess.check_output(["sh", "-c", STAND_INS + scripts], text=True, cwd="/").splitlines()


@pytest.mark.parametrize("seed", range(150))
def test_the_other_commands_run_as_before(tmp_path, seed):
    pick = random.Random(seed)
    commands = list(pick.choice(INSTALLS))
    for other in pick.sample(OTHERS, pick.randint(0, 4)):
        commands.insert(pick.randint(0, len(commands)), other)
    script = "".join(each + pick.choice(GAPS).format(pick.choice(["&&", ";"])) for each in commands[:-1]) + commands[-1]
    newline = pick.choice(["\n", "\r\n"])
    head, tail = f"FROM a{newline}RUN work first{newline}", f"CMD app{newline}"
    before = head + f"RUN {script}\n".replace("\n", newline) + tail

    dockerfile = read(tmp_path, before)

    if dockerfile.obstacle:
        assert "; " in re.sub(r"[\\\s]+", " ", script), before
        assert re.search("ignored today|may fail unnoticed", dockerfile.obstacle.cause), before
        return
    after = dockerfile.edit.text
    assert after.startswith(head)
    assert after.endswith(tail)
    assert not re.search("grpc", after)
    assert run(after) == [line for line in run(before) if line != "install"]
