"""An HTTP session that honours the user's CA settings and retries passing faults."""

import requests
from requests.adapters import HTTPAdapter, Retry

from runner.system import network


def session(retries: int = 3) -> requests.Session:
    made = requests.Session()
    made.verify = network.ca_bundle()
    retry = Retry(
        retries,
        backoff_factor=0.5,
        status_forcelist=(429, 500, 502, 503, 504),
        raise_on_status=False,
    )
    for scheme in ("http://", "https://"):
        made.mount(scheme, HTTPAdapter(max_retries=retry))
    return made
