"""Every peer by name. Calling an entry compiles it, or takes it from the cache under the build folder."""

from Peers import cutlass_peers, triton_peers

PEERS = {f"triton_{name}": make for name, make in triton_peers.PEERS.items()}
PEERS |= {f"cutlass_{name}": make for name, make in cutlass_peers.PEERS.items()}
