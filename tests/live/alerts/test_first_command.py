"""The one command that the README and the operator's first page give, as it stands there."""

import os
import re
import shlex
import subprocess
import time
from pathlib import Path
from urllib.request import urlopen

import pytest
from receivers import Webhook, command, until

from truefuse.live.addresses import free_addresses

ROOT = Path(__file__).parents[3]


@pytest.mark.slow
@pytest.mark.parametrize("page", ["README.md", "docs/start/deploy.md"])
def test_it_sends_a_message_about_a_warm_fridge(page, mosquitto, tmp_path):
    line = re.search(r"(?m)^truefuse (watch --broker .*)", (ROOT / page).read_text("utf-8"))[1]
    words, (address,) = shlex.split(line), free_addresses(1)
    options = dict(zip(words[1::2], words[2::2], strict=True))
    field = options.get("--value")

    def publish():
        for name, value in {"fridge1": 4.1, "fridge2": 3.9, "fridge3": 9.2}.items():
            mosquitto.send(
                options["--topic"].replace("+", name), {field: value} if field else value
            )
        time.sleep(0.2)

    def shown():
        with urlopen(f"http://{address}/") as answer:
            return answer.read().decode()

    with Webhook() as hook:
        own = {"--broker": mosquitto.start().url, "--notify": hook.url, "--page": address}
        assert own.keys() <= options.keys()
        arguments = [word for pair in (options | own).items() for word in pair]
        home = os.environ | {"HOME": str(tmp_path), "XDG_STATE_HOME": str(tmp_path)}
        watch = subprocess.Popen(command("watch", *arguments), stdout=subprocess.DEVNULL, env=home)
        try:
            warm = r"fridge3: out of range .* 9\.2, above the limit of 8"
            until(lambda: publish() or re.search(warm, "\n".join(hook.lines)), 180)
            until(lambda: publish() or "1 of 3 sensors is faulty: fridge3" in shown())
        finally:
            watch.terminate()
            watch.wait()
