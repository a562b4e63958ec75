"""The Python side of the bridge: it runs what salt-call has no native code for."""
