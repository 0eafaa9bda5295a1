"""Makes HTTP sessions that honour the user's CA settings and retry passing faults."""

import requests
from requests.adapters import HTTPAdapter, Retry

from runner.system import network


def session(retries: int = 3) -> requests.Session:
    """Returns a new session. A request is tried again if the server is busy or out of reach."""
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
