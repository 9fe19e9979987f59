"""The release methods: one interface, one registry."""
