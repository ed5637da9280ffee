#!/usr/bin/env python3
"""Calls an API from a sandbox with a token that the sandbox never sees.

The server adds the token on the way out, to requests for that one host.

    pip install ./sdk/python && eval "$(space env)"
    API_TOKEN=… python3 examples/hidden_credential.py https://api.github.com/user
"""

import os
import sys
from urllib.parse import urlsplit

from space import Client, NetworkPolicy, Sandbox

host = urlsplit(sys.argv[-1]).hostname
token = os.environ.get("API_TOKEN")
if not host or not token:
    sys.exit("usage: API_TOKEN=… hidden_credential.py https://HOST/PATH")

with Client() as client:
    credential = client.credentials.add(token, hosts=[host])
    try:
        with Sandbox.create(network=NetworkPolicy(credentials=[credential]), client=client) as box:
            # With -v, curl shows every header that it sends.
            call = box.run(["curl", "-fsSv", sys.argv[-1]], check=True)
            print(call.stdout.strip())
            seen = call.stdout + call.stderr + box.run("env").stdout
            print("The sandbox saw the token:", token in seen)
    finally:
        client.credentials.delete(credential)
