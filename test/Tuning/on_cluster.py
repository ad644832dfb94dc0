"""on_cluster.py COMMAND...: runs it while a Ray cluster of two CPUs listens on loopback, at $RAY_ADDRESS."""

import fcntl
import os
import socket
import struct
import subprocess
import sys
import tempfile

GET_FLAGS, SET_FLAGS, UP = 0x8913, 0x8914, 1


def raise_loopback():
    """It is down in a new network namespace."""
    with socket.socket() as handle:
        _, flags = struct.unpack("16sH22x", fcntl.ioctl(handle, GET_FLAGS, struct.pack("16s24x", b"lo")))
        if not flags & UP:
            fcntl.ioctl(handle, SET_FLAGS, struct.pack("16sH22x", b"lo", flags | UP))


def main():
    raise_loopback()
    # The first keeps Ray on loopback, where it would otherwise look for the machine's outer address.
    os.environ.update(RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0", RAY_USAGE_STATS_ENABLED="0")
    import ray
    from ray._private import accelerators, node

    # Even with the dashboard and usage reports off, this server would ask the clouds' metadata services.
    assert hasattr(node.Node, "start_api_server")
    node.Node.start_api_server = lambda self, **_: setattr(self, "_webui_url", None)
    none = {name: 0 for name in accelerators.get_all_accelerator_resource_names() if name != "GPU"}
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        cluster = ray.init(
            address="local",
            num_cpus=2,
            num_gpus=0,
            resources=none,
            include_dashboard=False,
            log_to_driver=False,
            object_store_memory=100 << 20,
            _temp_dir=folder,
        )
        try:
            return subprocess.call(sys.argv[1:], env=os.environ | {"RAY_ADDRESS": cluster.address_info["gcs_address"]})
        finally:
            ray.shutdown()


if __name__ == "__main__":
    sys.exit(main())
