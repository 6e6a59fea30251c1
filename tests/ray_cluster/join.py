"""`ray start --address`, finding its own address from the route to the head.

A joining node otherwise asks for the route to a public DNS server, even with `--node-ip-address`,
and Ray's one setting against that is for clusters of one machine.
"""

import os
import sys

SETTING = "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"

if __name__ == "__main__":
    head, *flags = sys.argv[1:]
    del os.environ[SETTING]  # Ray reads it on import
    from ray._private import services
    from ray.scripts.scripts import cli

    os.environ[SETTING] = "0"  # for the node's other processes, which are told their address
    find = services.node_ip_address_from_perspective
    services.node_ip_address_from_perspective = lambda address=None: find(address or head)
    cli(["start", f"--address={head}", *flags])
