"""Live nodes: one process a device, which exchanges sealed messages with its neighbours."""
