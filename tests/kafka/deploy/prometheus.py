"""A real Prometheus with the shipped configuration, scraping fast and on loopback."""

import contextlib
import json
import subprocess
import urllib.error
import urllib.parse
import urllib.request

import yaml

from benchmarks.rig.worker import wait_until
from loopwatch.broker.ports import free_port
from tests.deploy.tools import DEPLOY, tool

_HTTP = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class Prometheus:
    def __init__(self, folder, target_port):
        self._address = f"127.0.0.1:{free_port()}"
        self._log_file = folder / "prometheus.log"
        config_file = folder / "prometheus.yml"
        config_file.write_text(yaml.safe_dump(_config(target_port)))
        options = [f"--config.file={config_file}", f"--storage.tsdb.path={folder / 'series'}"]
        options += [
            f"--web.user-assets={DEPLOY}/prometheus/pages",
            f"--web.external-url=http://{self._address}",
        ]
        with self._log_file.open("wb") as log:
            self._process = subprocess.Popen(
                [tool("prometheus"), f"--web.listen-address={self._address}", *options], stderr=log
            )

    def kill(self):
        self._process.kill()
        self._process.wait()

    def page(self, url):
        assert url.startswith(f"http://{self._address}/")
        with _HTTP.open(url, timeout=10) as response:
            return response.headers.get_content_type(), response.read().decode()

    def get(self, path, **parameters):
        url = f"http://{self._address}/api/v1/{path}?{urllib.parse.urlencode(parameters)}"
        try:
            with _HTTP.open(url, timeout=10) as response:
                return json.load(response)["data"]
        except urllib.error.HTTPError as error:
            with contextlib.closing(error):
                raise OSError(f"{parameters}: {error.read().decode()}") from None

    def query(self, expression):
        return self.get("query", query=expression)["result"]

    def wait_for(self, expression):
        def has_result():
            with contextlib.suppress(OSError):
                return self.query(expression)

        wait_until(has_result, lambda: f"{expression}:\n{self._log_file.read_text()}")


def _config(target_port):
    folder = DEPLOY / "prometheus"
    config = yaml.safe_load((folder / "prometheus.yml").read_text())
    config["global"] = {"scrape_interval": "1s", "evaluation_interval": "1s"}
    config["rule_files"] = [str(folder / name) for name in config["rule_files"]]
    [job] = config["scrape_configs"]
    del job["dns_sd_configs"]
    job["static_configs"] = [{"targets": [f"127.0.0.1:{target_port}"]}]
    return config
